package kustomize

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// layer is one use of a kustomization in a build.
type layer struct {
	directory
	// parent is the kustomization that lists this layer, at entry. cloned is set if entry is a URL.
	parent            *layer
	entry             place
	cloned, component bool

	file *document
	kust types.Kustomization
	// chartNamespace is the namespace of charts that name none.
	chartNamespace string
	// scope is what its edits apply to. A component shares its parent's.
	scope *scope

	// staged is the layer's directory in the stage. The other fields are what kustomize must do there.
	staged                string
	resources, components []string
	generators, steps     []*step
}

// load reads a kustomization and all below it.
func (l *loader) load(k *layer, overrides Overrides) (*layer, error) {
	k.loader = l
	if err := k.open(overrides); err != nil {
		return nil, err
	}
	if k.scope == nil {
		k.scope = &scope{tracker: &l.tracker}
	}
	k.chartNamespace = cmp.Or(k.kust.Namespace, k.chartNamespace)
	if key := (scanKey{k.t.ID(), k.dir, k.chartNamespace}); l.scanning() {
		if l.scanned[key] {
			return k, nil
		}
		l.scanned[key] = true
	}
	// This is the order in which kustomize works.
	for _, load := range []func() error{
		k.loadSchema, k.loadResources, k.loadSettings, k.loadGenerators, k.loadComponents, k.loadEdits, k.loadVars,
	} {
		if err := load(); err != nil {
			return nil, err
		}
	}
	k.staged = l.stage.reserve(k.file.relative)
	return k, k.write(false)
}

// open finds and parses the kustomization file.
func (k *layer) open(overrides Overrides) error {
	dir, _, err := k.t.Stat(k.dir)
	if err != nil {
		return err
	}
	k.dir = dir
	if err := k.checkCycle(); err != nil {
		return err
	}
	var names []string
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		name := path.Join(dir, base)
		if _, info, err := k.t.Stat(name); err == nil && !info.IsDir() {
			names = append(names, name)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	switch {
	case len(names) > 1:
		return object.Faultf(k.t.Display(names[0]), 0, "%s lies beside it; remove one of the two", path.Base(names[1]))
	case len(names) == 1:
		err = k.parse(names[0])
		if part, unseen := tree.AsUnseen(err); unseen {
			// The unreadable kustomization could list any file in its directory.
			err = renameUnseen(err, part.Name, k.t.Digest(dir))
		}
	case overrides.Generate:
		k.file = &document{name: k.t.Display(dir), base: konfig.DefaultKustomizationFileName()}
		k.kust.Resources = append([]string{}, overrides.Resources...)
	case k.parent == nil:
		err = object.Faultf(k.t.Display(dir), 0, "the directory has no kustomization.yaml")
	default:
		err = k.entry.faultf("the directory %s has no kustomization.yaml; add one, or list its files", k.t.Display(dir))
	}
	if err != nil {
		return err
	}
	k.file.relative = path.Join(k.relative, k.file.base)
	k.kust.FixKustomization()
	overrides.apply(&k.kust)
	return k.check()
}

func (k *layer) checkCycle() error {
	sameClone, depth := !k.cloned, 0
	for above := k.parent; above != nil; above = above.parent {
		encloses := k.dir == "." || strings.HasPrefix(above.dir, k.dir+"/")
		if above.t.ID() == k.t.ID() && (above.dir == k.dir || sameClone && encloses) {
			return k.entry.faultf("%s is or holds a kustomization that leads here, which kustomize refuses as a cycle",
				k.t.Display(k.dir))
		}
		if sameClone, depth = sameClone && !above.cloned, depth+1; depth > tree.MaxDepth {
			return k.entry.limitf("kustomizations nest deeper than the limit of %d", tree.MaxDepth)
		}
	}
	return nil
}

func (k *layer) at(field string, index int) place { return place{k.file, field, index} }

func (k *layer) loadResources() error {
	for i, entry := range k.kust.Resources {
		if err := k.include(k.at("resources", i), entry, false); err != nil {
			return err
		}
	}
	return nil
}

func (k *layer) loadComponents() error {
	for i, entry := range k.kust.Components {
		if err := k.include(k.at("components", i), entry, true); err != nil {
			return err
		}
	}
	return nil
}

// include loads a resource or a component, or else records it as unseen.
func (k *layer) include(at place, entry string, component bool) error {
	file, below, err := k.locate(at, entry)
	switch {
	case err != nil:
	case file != nil && component:
		return at.faultf("the component %s is a file; name its directory", file.name)
	case file != nil:
		return k.addFile(at, file)
	case component:
		below.component, below.scope = true, k.scope
		if _, err = k.load(below, Overrides{}); err == nil {
			k.components = append(k.components, ".."+below.staged)
		}
	default:
		if _, err = k.load(below, Overrides{}); err == nil {
			k.resources = append(k.resources, ".."+below.staged)
			k.scope.add(below.scope)
		}
	}
	part, unseen := tree.AsUnseen(err)
	if !unseen {
		return err
	}
	if component {
		part.Name = strings.Replace(part.Name, remoteBase, "the remote component ", 1)
		k.noteSkippedEdit(at, part)
	}
	k.scope.addUnseen(at, part, false)
	return nil
}

// loadSettings stages the files that tell kustomize which fields to edit.
func (k *layer) loadSettings() (err error) {
	if k.kust.Configurations, err = k.settingsFiles("configurations", k.kust.Configurations); err == nil {
		k.kust.Crds, err = k.settingsFiles("crds", k.kust.Crds)
	}
	return err
}

func (k *layer) settingsFiles(field string, entries []string) ([]string, error) {
	var staged []string
	for i, entry := range entries {
		at := k.at(field, i)
		file, err := k.read(at, entry)
		if part, unseen := tree.AsUnseen(err); unseen {
			k.scope.addUnseenEdit(at, part, everything)
			continue
		}
		if err != nil {
			return nil, err
		}
		docs, err := k.nodes(file)
		if err != nil {
			return nil, err
		}
		k.addSettings(docs)
		staged = append(staged, k.stage.add(file, &step{at: place{doc: file}, layer: k, what: "read it as " + field}))
	}
	return staged, nil
}
