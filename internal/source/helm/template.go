package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// TemplateRequest is one call of Helm 2's helm template. It can be sent to another process as JSON.
type TemplateRequest struct {
	// Chart is a directory or an archive in the checkout. If Archive is set, Chart is only its name in messages.
	Chart     string          `json:"chart"`
	Archive   []byte          `json:"archive,omitempty"`
	Namespace string          `json:"namespace"`
	Values    json.RawMessage `json:"values"`
}

// TemplateResult is a chart's objects, in the order in which Helm installs their kinds.
type TemplateResult struct {
	Objects []TemplatedObject `json:"objects"`
	// FilesDigest is a digest of the chart's files.
	FilesDigest string `json:"files"`
	// SkippedHooks names the hooks for a test, a deletion or a rollback, none of which is taking place.
	SkippedHooks []string `json:"leftOut,omitempty"`
}

// TemplatedObject is one object of a chart.
type TemplatedObject struct {
	Content map[string]any `json:"content"`
	File    string         `json:"file"`
	Line    int            `json:"line"`
	// Variants holds the object as rendered with other random values and times, where the result differs.
	Variants []map[string]any `json:"others,omitempty"`
}

// Template renders a chart to be applied. Unlike Render, it draws real random values and keys.
func Template(ctx context.Context, checkout fs.FS, req TemplateRequest) (*TemplateResult, error) {
	t, dir, err := req.open(checkout)
	if err != nil {
		return nil, err
	}
	r, err := prepare(ctx, t, dir, Release{
		Namespace: req.Namespace, Values: []Values{{File: "chart_values", Text: req.Values}},
		// With APIVersions set, an API that is not built in counts as absent, not as unknown.
		APIVersions: []string{"v1"}, helm2: true,
	}, nil)
	if err != nil || r == nil {
		return &TemplateResult{}, err
	}
	if len(r.missing) > 0 {
		return nil, object.Faultf(r.chartFile, 0, "%s cannot be read: %s", r.missing[0].Name, r.missing[0].Reason)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, MaxDuration, tree.ErrLimit)
	defer cancel()
	runs, err := r.runAll(ctx)
	if err != nil {
		return nil, err
	}
	applied := runs[0]
	if len(runs) > 1 {
		r.useRealRandom = true
		if applied, err = r.runVariant(ctx, 0); err != nil {
			return nil, err
		}
	}
	return r.templateResult(applied, runs)
}

func (req TemplateRequest) open(checkout fs.FS) (t *tree.Tree, dir string, err error) {
	if req.Archive == nil {
		if t = tree.New(checkout, nil); t.IsDir(req.Chart) {
			return t, req.Chart, nil
		}
		if req.Archive, err = t.ReadFile(req.Chart); err != nil {
			return nil, "", err
		}
	}
	t, err = unpacked(req.Chart, req.Archive)
	return t, ".", err
}

func (r *rendering) templateResult(applied *run, others []*run) (*TemplateResult, error) {
	result := &TemplateResult{FilesDigest: r.filesDigest()}
	for _, name := range slices.Sorted(maps.Keys(applied.texts)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		objects, leftOut, err := applied.templated(name)
		if err != nil {
			return nil, err
		}
		for _, other := range others {
			if other.texts[name] == applied.texts[name] {
				continue
			}
			alike, _, err := other.templated(name)
			if err != nil || !slices.EqualFunc(objects, alike, sameIdentity) {
				return nil, object.Faultf(r.templates[name].name, 0, "which objects the template makes depends on "+
					"a random value or the time, so every run would make more; give them fixed names in chart_values")
			}
			for i := range objects {
				if !reflect.DeepEqual(objects[i].Content, alike[i].Content) {
					objects[i].Variants = append(objects[i].Variants, alike[i].Content)
				}
			}
		}
		result.Objects, result.SkippedHooks =
			append(result.Objects, objects...), append(result.SkippedHooks, leftOut...)
	}
	slices.SortStableFunc(result.Objects, func(a, b TemplatedObject) int {
		return cmp.Compare(a.installOrder(), b.installOrder())
	})
	return result, nil
}

// installEvents are the Helm hook events whose objects are applied like any other object.
var installEvents = []string{"crd-install", "pre-install", "post-install", "pre-upgrade", "post-upgrade"}

func (r *run) templated(name string) (objects []TemplatedObject, leftOut []string, err error) {
	docs, err := r.documents(r.templates[name].name, r.texts[name])
	for _, obj := range objectsOf(docs) {
		events := HookEvents(obj)
		installs := slices.ContainsFunc(events, func(e string) bool { return slices.Contains(installEvents, e) })
		if events != nil && !installs {
			// Describe the hook by its kind and file, since its name may be random.
			leftOut = append(leftOut, "the "+obj.GetKind()+" of "+obj.File)
		} else {
			objects = append(objects, TemplatedObject{Content: obj.Object, File: obj.File, Line: obj.Line})
		}
	}
	return objects, leftOut, err
}

func sameIdentity(a, b TemplatedObject) bool {
	x, _ := a.Content["metadata"].(map[string]any)
	y, _ := b.Content["metadata"].(map[string]any)
	return reflect.DeepEqual(
		[]any{a.Content["kind"], x["namespace"], x["name"]}, []any{b.Content["kind"], y["namespace"], y["name"]})
}

func (o TemplatedObject) installOrder() int {
	kind, _ := o.Content["kind"].(string)
	if i := slices.Index(releaseutil.InstallOrder, kind); i >= 0 {
		return i
	}
	return len(releaseutil.InstallOrder)
}

func (r *rendering) filesDigest() string {
	var files []any
	for _, s := range r.scopes {
		for _, file := range s.Raw {
			files = append(files, s.Name(), file.Name, file.Data)
		}
	}
	return object.Digest(files...)
}
