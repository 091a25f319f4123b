package managedresource

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// Change is what one write would do.
type Change struct {
	// Action is create, update or delete.
	Action    string `json:"action"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Diff is a unified diff, with secrets masked.
	Diff string `json:"diff"`
}

// Preview tries renders' writes by server-side dry runs, and stores nothing.
type Preview struct {
	// Changes lists the writes that would change something.
	Changes []Change

	client        client.Client
	tried         map[string]error
	newNamespaces map[string]bool
	rendered      sets.Set[Ref]
}

// NewPreview writes as account, but reads the live objects as caller, since an
// account needs no permission to read what it writes.
func NewPreview(account client.Client, caller client.Reader) *Preview {
	return &Preview{
		Changes: []Change{}, client: splitClient{account, caller},
		tried: map[string]error{}, newNamespaces: map[string]bool{}, rendered: sets.New[Ref](),
	}
}

type splitClient struct {
	client.Client
	reader client.Reader
}

func (c splitClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reader.Get(ctx, key, obj, opts...)
}

// Add tries the writes of one render. A write that an earlier render made too is tried once.
func (p *Preview) Add(ctx context.Context, mr *v1alpha1.ManagedResource, view View, result []byte) error {
	output, err := Decode(result, mr)
	if err != nil {
		return err
	}
	defer func() { p.rendered.Insert(output.Refs().UnsortedList()...) }()
	secrets := sync.OnceValue(func() *mask.Secrets { return view.Secrets(output) })
	known := len(p.Changes)
	err = output.ForEachWrite(p.client.RESTMapper(), mr.Namespace, func(write *Write) error {
		key, err := json.Marshal(write)
		if err != nil {
			return err
		}
		if _, tried := p.tried[string(key)]; !tried {
			p.tried[string(key)] = p.try(ctx, write)
		}
		return p.tried[string(key)]
	})
	for i := known; i < len(p.Changes); i++ {
		// A template can copy a Secret's value into an object of any kind.
		p.Changes[i].Diff = secrets().MaskDiff(p.Changes[i].Diff)
	}
	if err != nil {
		return secrets().MaskError(err)
	}
	return nil
}

// Prune previews pruning the outputs that no added render returns, if the resource prunes. It returns the removals that
// would wait for consent.
func (p *Preview) Prune(ctx context.Context, mr *v1alpha1.ManagedResource) (held []string, err error) {
	preview, err := PreviewPrune(ctx, p.client, mr, p.rendered, false)
	for _, write := range preview.Writes {
		id := object.IDOf(write.Object)
		if _, _, failed := p.dryRun(ctx, write); failed != nil {
			err = errors.Join(err, fmt.Errorf("pruning %s: %w", id, failed))
			continue
		}
		// No contents are shown: the Secret that they were copied from may be gone, and then nothing would mask them.
		action, what := "delete", "it is deleted"
		if write.Delete == nil {
			action, what = "update", "it loses the fields of "+write.FieldManager
		}
		p.Changes = append(p.Changes, Change{
			action, id.Kind, id.Namespace, id.Name, fmt.Sprintf("--- %s is pruned: %s\n", id, what),
		})
	}
	return preview.Held, mask.Error(err)
}

func (p *Preview) try(ctx context.Context, write *Write) error {
	before, after, err := p.dryRun(ctx, write)
	if err != nil {
		return err
	}
	diff, err := mask.Diff(before, after)
	if err != nil || diff == "" {
		return err
	}
	id := object.IDOf(write.Object)
	change := Change{Action: "update", Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, Diff: diff}
	if before == nil {
		change.Action = "create"
	} else if after == nil {
		change.Action = "delete"
	}
	if before == nil && id.Group == "" && id.Kind == "Namespace" {
		p.newNamespaces[id.Name] = true
	}
	p.Changes = append(p.Changes, change)
	return nil
}

func (p *Preview) dryRun(ctx context.Context, write *Write) (before, after *unstructured.Unstructured, err error) {
	if write.Delete == nil {
		before, after, err = apply.Preview(ctx, p.client, write.Request)
		if apierrors.IsNotFound(err) && p.newNamespaces[write.Object.GetNamespace()] {
			return nil, write.Object, nil // the server cannot try it before its namespace exists
		}
		return before, after, err
	}
	before = write.Object.DeepCopy()
	err = p.client.Get(ctx, client.ObjectKeyFromObject(before), before)
	if err == nil {
		err = p.client.Delete(ctx, before.DeepCopy(), write.Delete, client.DryRunAll)
	}
	if err != nil {
		return nil, nil, client.IgnoreNotFound(err)
	}
	return before, nil, nil
}
