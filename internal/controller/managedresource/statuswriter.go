package managedresource

import (
	"context"
	"encoding/json"
	"reflect"
	"sync"
	"sync/atomic"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
)

// The schemas that the installed CRD may have for the status.
const (
	schemaUnknown int32 = iota
	schemaFull
	// schemaBare is the schema of Espejote's CRD, which drops all but status.status.
	schemaBare
)

// statusWriter writes statuses. It detects the CRD's schema from its first write, so that fields which the API server
// drops do not cause endless updates.
type statusWriter struct {
	client   client.Client
	schema   atomic.Int32
	learning sync.Mutex
	// dropsInventory is true if the CRD has no status.inventory, like Espejote's and those of older releases.
	dropsInventory atomic.Bool
}

func (w *statusWriter) reset() {
	w.schema.CompareAndSwap(schemaBare, schemaUnknown)
	w.dropsInventory.Store(false)
}

func (w *statusWriter) same(stored, wanted v1alpha1.ManagedResourceStatus) bool {
	if w.schema.Load() == schemaBare {
		return stored.Status == wanted.Status
	}
	return reflect.DeepEqual(stored, wanted)
}

// write patches the status and returns the updated resource, or nil if no write was needed.
func (w *statusWriter) write(
	ctx context.Context, mr *v1alpha1.ManagedResource, stored, wanted v1alpha1.ManagedResourceStatus,
) (*v1alpha1.ManagedResource, error) {
	if w.schema.Load() == schemaUnknown {
		w.learning.Lock()
		defer w.learning.Unlock()
	}
	// Another resource's write may have detected the schema since the caller compared.
	if w.same(stored, wanted) {
		return nil, nil
	}
	patch, err := json.Marshal([]jsonpatch.Operation{
		jsonpatch.NewOperation("test", "/metadata/uid", mr.UID), jsonpatch.NewOperation("add", "/status", wanted),
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	written := &v1alpha1.ManagedResource{ObjectMeta: metav1.ObjectMeta{Namespace: mr.Namespace, Name: mr.Name}}
	options := &client.SubResourcePatchOptions{
		PatchOptions: client.PatchOptions{FieldValidation: metav1.FieldValidationIgnore},
	}
	if err := w.client.Status().Patch(ctx, written, client.RawPatch(types.JSONPatchType, patch), options); err != nil {
		return nil, err
	}
	if wanted.Inventory != "" {
		w.dropsInventory.Store(written.Status.Inventory == "")
	}
	if len(written.Status.Conditions) > 0 {
		w.schema.Store(schemaFull)
	} else if len(wanted.Conditions) > 0 {
		w.dropsInventory.Store(true)
		w.schema.Store(schemaBare)
	}
	return written, nil
}
