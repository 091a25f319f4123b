package kustomize

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// stage is the in-memory set of files that kustomize reads. All their names are generated.
type stage struct {
	files map[string]stagedFile
	// relative holds the original path of each staged file, indexed by its number.
	relative []string
}

type stagedFile struct {
	data []byte
	// startsStep, if set, is the step that kustomize has reached when it reads the file.
	startsStep *step
}

// step is one operation of a kustomization, such as a generator or a patch.
type step struct {
	at    place
	layer *layer
	// what completes the error message "kustomize cannot ...".
	what string
	// cause replaces kustomize's error message, if that could quote a Secret.
	cause string
	// file is the file of resources that it adds.
	file *document
	// patched are the objects that its patch may apply to.
	patched []*item
	// field adds the step to a kustomization, and plugin is the equivalent plugin configuration. Either may be nil.
	field  func(*types.Kustomization)
	plugin map[string]any
}

// stagedName matches a staged name with any path before it.
var stagedName = regexp.MustCompile(`[\w./-]*staged-(\d+)(?:/kustomization\.yaml)?`)

func (s *stage) reserve(relative string) string {
	s.relative = append(s.relative, relative)
	return "/staged-" + strconv.Itoa(len(s.relative)-1)
}

func (s *stage) put(name string, data []byte, startsStep *step) {
	if s.files == nil {
		s.files = map[string]stagedFile{}
	}
	s.files[name] = stagedFile{data, startsStep}
}

func (s *stage) add(file *document, startsStep *step) string {
	name := s.reserve(file.relative)
	s.put(name, file.data, startsStep)
	return name
}

func (s *stage) putKustomization(dir string, kust *types.Kustomization, startsStep *step) error {
	data, err := json.Marshal(kust)
	s.put(path.Join(dir, konfig.DefaultKustomizationFileName()), data, startsStep)
	return err
}

func (s *stage) digest() string {
	contents := map[string][]byte{}
	for name, file := range s.files {
		contents[name] = file.data
	}
	return object.Digest(contents)
}

// restoreNames puts the user's names in the place of staged ones.
func (s *stage) restoreNames(text string) string {
	return stagedName.ReplaceAllStringFunc(text, func(name string) string {
		if number, err := strconv.Atoi(stagedName.FindStringSubmatch(name)[1]); err == nil && number < len(s.relative) {
			return s.relative[number]
		}
		return name
	})
}

func (s *stage) restoreOrigins(obj *unstructured.Unstructured) {
	annotations := obj.GetAnnotations()
	for _, key := range []string{"config.kubernetes.io/origin", "alpha.config.kubernetes.io/transformations"} {
		if text, ok := annotations[key]; ok {
			annotations[key] = s.restoreNames(text)
			obj.SetAnnotations(annotations)
		}
	}
}

// write stages the kustomization. Steps whose order its fields cannot express go into components. With stepwise, each
// step gets its own component, so that the last file read identifies the step that failed.
//
//nolint:staticcheck // Repositories still use the deprecated fields.
func (k *layer) write(stepwise bool) error {
	if k.scanning() {
		return nil
	}
	relative := k.file.relative
	var components []string
	var errs []error
	own := &types.Kustomization{}
	flush := func(startsStep *step) {
		own.Kind = types.ComponentKind
		dir := k.stage.reserve(relative)
		errs = append(errs, k.stage.putKustomization(dir, own, startsStep))
		own, components = &types.Kustomization{}, append(components, ".."+dir)
	}
	for _, s := range k.generators {
		if errs = append(errs, k.stage.addStep(s, own, &own.Generators)); stepwise {
			flush(s)
		}
	}
	generators := own
	own, components = &types.Kustomization{}, append(components, k.components...)
	whole := &step{at: place{doc: k.file}, layer: k}
	for _, s := range k.steps {
		if s.plugin == nil && len(own.Transformers) > 0 {
			flush(whole)
		}
		if errs = append(errs, k.stage.addStep(s, own, &own.Transformers)); stepwise {
			flush(s)
		}
	}
	// An empty file of plugins is read just before the generators run, and again before the transformers.
	progress := k.stage.add(&document{relative: relative}, whole)
	own.TypeMeta, own.Resources, own.Components = k.kust.TypeMeta, k.resources, components
	own.ConfigMapGenerator, own.SecretGenerator = generators.ConfigMapGenerator, generators.SecretGenerator
	own.Generators, own.Transformers =
		slices.Concat(generators.Generators, []string{progress}), append(own.Transformers, progress)
	own.OpenAPI, own.Configurations, own.Crds = k.kust.OpenAPI, k.kust.Configurations, k.kust.Crds
	own.Vars, own.SortOptions, own.BuildMetadata = k.kust.Vars, k.kust.SortOptions, k.kust.BuildMetadata
	return errors.Join(append(errs, k.stage.putKustomization(k.staged, own, whole))...)
}

// addStep adds a step to a kustomization. Plugins run after all fields, so every step after a plugin must be a plugin.
func (s *stage) addStep(asked *step, kust *types.Kustomization, plugins *[]string) error {
	if asked.field != nil && (len(*plugins) == 0 || asked.plugin == nil) {
		asked.field(kust)
		return nil
	}
	name := s.reserve(asked.at.doc.relative)
	if asked.plugin["metadata"] == nil {
		asked.plugin["apiVersion"] = konfig.BuiltinPluginApiVersion
		asked.plugin["metadata"] = map[string]string{"name": name[1:]}
	}
	data, err := json.Marshal(asked.plugin)
	s.put(name, data, nil)
	*plugins = append(*plugins, name)
	return err
}

// run has kustomize build the staged files. last is the last step that it reached.
func (l *loader) run(top *layer) (built []*resource.Resource, last *step, err error) {
	files := &stageFS{ctx: l.ctx, files: l.stage.files}
	err = withSchema(l.schema, func() error {
		options := krusty.MakeDefaultOptions()
		options.LoadRestrictions = types.LoadRestrictionsNone
		if top.kust.SortOptions != nil {
			options.Reorder = krusty.ReorderOptionUnspecified
		}
		resources, err := krusty.MakeKustomizer(options).Run(files, filepath.FromSlash(top.staged))
		if err == nil {
			built = resources.Resources()
		}
		return err
	})
	return built, files.last, err
}

// stageFS exposes a stage to kustomize. It implements only the methods that a build calls.
type stageFS struct {
	filesys.FileSystem
	ctx   context.Context
	files map[string]stagedFile
	last  *step
}

// CleanedAbs splits a path into directory and file.
func (s *stageFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if _, isFile := s.files[filepath.ToSlash(name)]; isFile {
		return filesys.ConfirmedDir(filepath.Dir(name)), filepath.Base(name), nil
	}
	return filesys.ConfirmedDir(name), "", nil
}

// ReadFile returns a staged file.
func (s *stageFS) ReadFile(name string) ([]byte, error) {
	// On Windows a staged name is not absolute, and kustomize joins it to a directory.
	name = filepath.ToSlash(name)
	file, ok := s.files[name]
	if !ok {
		file, ok = s.files["/"+path.Base(name)]
	}
	if !ok {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	if file.startsStep != nil {
		s.last = file.startsStep
	}
	return file.data, s.ctx.Err()
}
