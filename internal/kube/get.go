package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// GetOptional reads an object into *into, and sets that to nil if the object does not exist.
func GetOptional[T any, P apiObject[T]](ctx context.Context, r client.Reader, key client.ObjectKey, into **T) error {
	*into = new(T)
	err := r.Get(ctx, key, P(*into))
	if apierrors.IsNotFound(err) {
		*into = nil
	} else if err != nil {
		return fmt.Errorf("reading %T %s: %w", *into, key.Name, err)
	}
	return nil
}
