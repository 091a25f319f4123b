package gather

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	goruntime "runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// item is an object or a list in JSON, with the little that this package reads of it.
type item struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Namespace string            `json:"namespace"`
		Name      string            `json:"name"`
		Labels    map[string]string `json:"labels"`
	} `json:"metadata"`
	Status struct {
		RelatedObjects []struct {
			Group     string `json:"group"`
			Resource  string `json:"resource"`
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"relatedObjects"`
	} `json:"status"`
	Items []json.RawMessage `json:"items"`

	file string
	json []byte
}

// Get implements client.Reader.
func (d *directory) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	_, resource, err := d.kindOf(obj)
	if err != nil {
		return err
	}
	files := d.find(resource, key.Namespace)
	items, err := d.load(files)
	if err != nil {
		return err
	}
	for _, found := range items {
		if found.Metadata.Namespace == key.Namespace && found.Metadata.Name == key.Name {
			return found.decode(obj)
		}
	}
	listed := slices.ContainsFunc(files, func(file string) bool { return path.Base(file) == resource.Resource+".yaml" })
	if listed || d.isEmpty(resource, key.Namespace) {
		return apierrors.NewNotFound(resource, key.Name)
	}
	return notGathered(resource)
}

// List implements client.Reader. It returns everything in one page.
func (d *directory) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	gvk, resource, err := d.kindOf(list)
	if err != nil {
		return err
	}
	want := new(client.ListOptions).ApplyOptions(options)
	files := d.find(resource, want.Namespace)
	if len(files) == 0 && !d.isEmpty(resource, want.Namespace) {
		return notGathered(resource)
	}
	items, err := d.load(files)
	if err != nil {
		return err
	}
	var objects []runtime.Object
	var decoding errgroup.Group
	decoding.SetLimit(goruntime.GOMAXPROCS(0))
	for _, found := range items {
		if want.Namespace != "" && want.Namespace != found.Metadata.Namespace ||
			want.LabelSelector != nil && !want.LabelSelector.Matches(labels.Set(found.Metadata.Labels)) ||
			want.FieldSelector != nil && !want.FieldSelector.Matches(fields.Set{"metadata.name": found.Metadata.Name}) {
			continue
		}
		obj, err := d.newItem(list, gvk)
		if err != nil {
			return errors.Join(err, decoding.Wait())
		}
		objects = append(objects, obj)
		decoding.Go(func() error { return found.decode(obj) })
	}
	if err := decoding.Wait(); err != nil {
		return err
	}
	return meta.SetList(list, objects)
}

func (d *directory) newItem(list client.ObjectList, gvk schema.GroupVersionKind) (runtime.Object, error) {
	if _, untyped := list.(runtime.Unstructured); untyped {
		return &unstructured.Unstructured{}, nil
	}
	return d.scheme.New(gvk)
}

func (d *directory) kindOf(obj runtime.Object) (schema.GroupVersionKind, schema.GroupResource, error) {
	gvk, err := apiutil.GVKForObject(obj, d.scheme)
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	resource, _ := meta.UnsafeGuessKindToResource(gvk)
	return gvk, resource.GroupResource(), err
}

func notGathered(resource schema.GroupResource) error {
	return apierrors.NewForbidden(resource, "", errors.New("it was not gathered"))
}

func (i item) decode(into runtime.Object) error {
	if err := json.Unmarshal(i.json, into); err != nil {
		return damaged(i.file, err)
	}
	return nil
}

func damaged(file string, err error) error {
	return fmt.Errorf("%s is damaged (%w); gather it again, or remove the file", file, err)
}

// load returns the objects in files, each once, in the API server's order.
func (d *directory) load(files []string) ([]item, error) {
	if len(files) > MaxKindFiles {
		return nil, fmt.Errorf("more than the limit of %d files are of the kind of %s; remove some",
			MaxKindFiles, files[0])
	}
	var size int64
	for _, file := range files {
		if info, err := fs.Stat(d.files, file); err == nil {
			if size += info.Size(); size > MaxKindBytes {
				return nil,
					fmt.Errorf("with %s, the files of that kind are larger than the limit of %d MiB; remove some", file,
						MaxKindBytes>>20)
			}
		}
	}
	var group errgroup.Group
	group.SetLimit(goruntime.GOMAXPROCS(0))
	loaded := make([][]item, len(files))
	for i, file := range files {
		group.Go(func() (err error) {
			loaded[i], err = d.loadFile(file)
			return err
		})
	}
	err := group.Wait()
	items, key := slices.Concat(loaded...), func(i item) string { return i.Metadata.Namespace + "/" + i.Metadata.Name }
	slices.SortStableFunc(items, func(a, b item) int { return strings.Compare(key(a), key(b)) })
	return slices.CompactFunc(items, func(a, b item) bool { return key(a) == key(b) }), err
}

func (d *directory) loadFile(file string) ([]item, error) {
	text, err := d.read(file)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		// oc writes a List even when there are no items, so an empty file means that objects were lost.
		return nil, damaged(file, errors.New("it is empty"))
	}
	weight, _ := object.Weigh(text)
	if err := object.CheckTotalWeight(weight); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	whole := item{file: file}
	if whole.json, err = yaml.YAMLToJSON(text); err == nil {
		err = json.Unmarshal(whole.json, &whole)
	}
	switch {
	case err != nil:
		// The parser's own error can quote the file, and a MachineConfig holds secrets.
		return nil, damaged(file, errors.New("it is not the YAML of an object"))
	case !strings.HasSuffix(whole.Kind, "List") && whole.Metadata.Name == "":
		// A list's kind comes after its items, so a truncated list also ends up here.
		return nil, damaged(file, errors.New("it is neither an object nor a whole list"))
	case whole.Metadata.Name != "":
		return []item{whole}, nil
	}
	items := make([]item, len(whole.Items))
	for i, raw := range whole.Items {
		if items[i] = (item{file: file, json: raw}); json.Unmarshal(raw, &items[i]) != nil {
			return nil, damaged(file, fmt.Errorf("its item %d is not an object", i+1))
		}
	}
	return items, nil
}

func (d *directory) read(file string) ([]byte, error) {
	switch info, err := fs.Stat(d.files, file); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, damaged(file, errors.New("it is not a regular file"))
	case info.Size() > MaxFileBytes:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; remove it", file, MaxFileBytes>>20)
	}
	data, err := fs.ReadFile(d.files, file)
	if err != nil {
		return nil, err
	}
	if data, err = object.Text(data); err != nil {
		return nil, damaged(file, err)
	}
	return data, nil
}
