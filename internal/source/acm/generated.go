package acm

import (
	"context"
	"encoding/json"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// placesAnnotation, on a generated Policy, carries the file and line of each wrapped object through kustomize.
const placesAnnotation = "plan.daytwo.dev/places"

// sourceCRs is the directory that the container image of ZTP fills with the files that the repository lacks.
const sourceCRs = "source-crs"

// unreadKind is a placeholder kind for unreadable input in a generated Policy, so that it gets the Policy's placement.
var unreadKind = schema.GroupKind{Group: "plan.daytwo.dev", Kind: "Unread"}

// place is where an object was written. Name is the path in the planned repository, the same for the base and the head.
type place struct {
	Name string `json:"name,omitempty"`
	// Shown is set instead for a file elsewhere.
	Shown string `json:"shown,omitempty"`
	Line  int    `json:"line,omitempty"`
}

func (p place) display(local *tree.Tree) string {
	if p.Name != "" && local != nil {
		return local.Display(p.Name)
	}
	return p.Name + p.Shown
}

func placeKey(obj object.Manifest) string { return obj.String() }

// generation is one run of a generator.
type generation struct {
	tree      *tree.Tree
	dir       string
	config    object.Manifest
	namespace string
	out       manifest.Output
	count     int
}

func (g *generation) faultf(format string, args ...any) error {
	return object.Faultf(g.config.File, g.config.Line, "%s: "+format, append([]any{g.config}, args...)...)
}

// countObjects counts the objects that are wrapped.
func (g *generation) countObjects(objects int) error {
	if g.count += objects; g.count > MaxObjects {
		return tree.Limitf(g.config.File, g.config.Line, "%s wraps more than the limit of %d objects; split it",
			g.config, MaxObjects)
	}
	return nil
}

// documents returns the mappings in a file's text. They may lack a kind, or have templates for parts of their metadata.
func (g *generation) documents(name string, data []byte) ([]object.Manifest, error) {
	documents, err := manifest.Documents(g.tree, name, data)
	var objects []object.Manifest
	for _, document := range documents {
		fields, ok := document.Value.(map[string]any)
		if !ok {
			return nil, object.Faultf(g.tree.Display(name), document.Line,
				"this is not a Kubernetes object: expected a mapping")
		}
		objects = append(objects, object.Manifest{
			Unstructured: &unstructured.Unstructured{Object: fields}, File: g.tree.Display(name), Line: document.Line,
		})
	}
	return objects, err
}

// object returns a new object in the generator's namespace, with the fields of a struct or map.
func (g *generation) object(kind schema.GroupKind, name string, fields any) object.Manifest {
	version := "v1"
	if kind == placementKind || kind == policySetKind {
		version = "v1beta1"
	}
	obj := object.Manifest{
		Unstructured: newObject(kind.Group+"/"+version, kind.Kind, g.namespace, name), File: g.config.File,
		Line: g.config.Line,
	}
	// They came from JSON, so they encode.
	_, _ = object.DecodeValue(fields, &obj.Object)
	return obj
}

func withSpec(spec any) map[string]any { return map[string]any{"spec": spec} }

func (g *generation) emit(kind schema.GroupKind, name string, fields any) {
	g.out.Objects = append(g.out.Objects, g.object(kind, name, fields))
}

// emitPolicy adds a Policy that remembers where the objects in it were written.
func (g *generation) emitPolicy(name string, spec policySpec, wrapped []object.Manifest) {
	places := map[string]place{}
	for _, obj := range wrapped {
		at := place{Shown: obj.File, Line: obj.Line}
		if name, found := hub.NameIn(g.tree, obj.File); found && g.tree.ID() == "" {
			at.Name, at.Shown = name, ""
		}
		places[placeKey(obj)] = at
	}
	text, _ := json.Marshal(places)
	policy := g.object(policyKind, name, withSpec(spec))
	policy.SetAnnotations(map[string]string{placesAnnotation: string(text)})
	g.out.Objects = append(g.out.Objects, policy)
}

// unread is the spec of an unreadKind.
type unread struct {
	object.Unseen
	// Fails is set if the generator cannot read it either.
	Fails bool
}

// standIn wraps an unseen part in an unreadKind object. inputs are the generator's edits to it.
func (g *generation) standIn(part object.Unseen, inputs ...any) object.Manifest {
	part.Source, part.Digest = "", object.Digest(part.Digest, inputs)
	obj := g.object(unreadKind, part.Name, withSpec(unread{part, part.Fault != nil}))
	obj.SetNamespace("")
	return obj
}

func unreadPart(obj object.Manifest, template objectTemplate) object.Unseen {
	spec, _ := specOf[unread](obj)
	part := spec.Unseen
	template.Definition = nil
	part.Source, part.Digest = obj.Source(), object.Digest(part.Digest, template)
	if spec.Fails {
		part.Fault = object.Faultf(obj.File, obj.Line, "%s: %s", part.Name, part.Reason)
	}
	return part
}

// missingSourceCR is the part for a source CR that the repository lacks.
func missingSourceCR(name string) object.Unseen {
	return object.Unseen{
		Name: name, Digest: object.Digest(name),
		Reason: "it is not in the repository, so it comes from the container image of ZTP; copy " + sourceCRs +
			" beside the kustomization",
	}
}

func isSourceCR(name string) bool { return strings.HasPrefix(path.Clean(name)+"/", sourceCRs+"/") }

// carryGenerated runs a generator whose file is found outside a kustomization, in that file's directory.
func carryGenerated(generate kustomize.Generator) carrier.Carrier {
	return func(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
		name, found := hub.NameIn(env.Local(), obj.File)
		if !found {
			return nil, &tree.UnseenError{Unseen: object.Unseen{
				Name: obj.String(), Digest: object.Digest(obj.Object),
				Reason: "the files that it names are not at hand; plan the kustomization that lists it " +
					"under generators",
			}}
		}
		return []carrier.Delivery{{
			Render: func(ctx context.Context, env carrier.Env) (manifest.Output, error) {
				return generate(ctx, env.Local(), path.Dir(name), obj, kustomize.Remotes{
					Repository: env.Repository, Chart: env.Chart,
				})
			},
			Deletes: func(object.Manifest, carrier.Removal) bool { return true },
		}}, nil
	}
}
