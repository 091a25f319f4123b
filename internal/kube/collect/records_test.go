package collect

import (
	"context"
	"errors"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestEvidenceThatCannotBeReadIsAGap(t *testing.T) {
	r := New(nil, nil, 0)
	err := errors.Join(
		r.handleReadError(apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), "list events"),
		r.handleReadError(apierrors.NewInternalError(errors.New("conversion webhook is down")), "list applications"),
		r.handleReadError(apierrors.NewNotFound(schema.GroupResource{}, ""), "list kustomizations"),
	)
	if e := r.evidence; err != nil || !slices.Equal(e.Unread, []string{"list events"}) ||
		!slices.Equal(e.Failed, []string{"list applications"}) {
		t.Errorf("refused %q, failed %q: %v", e.Unread, e.Failed, err)
	}
	if err := r.handleReadError(context.Canceled, "list events"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
