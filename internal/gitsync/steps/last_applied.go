package steps

import (
	"bytes"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// recordKey returns the key of the last-applied annotation that this run's field manager uses on an object.
func (p *pass) recordKey(ctx context.Context, live *unstructured.Unstructured) (string, error) {
	own := converge.OwnRecordPrefix + object.Digest(p.opts.FieldManager)[:12]
	if _, has := live.GetAnnotations()[own]; has {
		return own, nil
	}
	entries := live.GetManagedFields()
	i := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.FieldsV1 != nil &&
			bytes.Contains(e.FieldsV1.GetRawBytes(), []byte(`"f:`+corev1.LastAppliedConfigAnnotation+`"`))
	})
	if i < 0 || p.opts.IsOtherConfiguration == nil {
		return corev1.LastAppliedConfigAnnotation, nil
	}
	if other, err := p.opts.IsOtherConfiguration(ctx, entries[i].Manager); other || err != nil {
		return own, err
	}
	return corev1.LastAppliedConfigAnnotation, nil
}
