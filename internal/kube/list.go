package kube

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pageSize bounds how many untrimmed objects are in memory at once.
const pageSize = 250

// EachPage calls read with the limit and continue token of each page of a list, and returns the list's resourceVersion.
func EachPage(ctx context.Context, read func(metav1.ListOptions) (metav1.ListMeta, error)) (string, error) {
	// The pager gets no items, as it would keep them all in memory or, in EachListItem, read ahead of the caller.
	pages := pager.ListPager{PageSize: pageSize}
	pages.PageFn = pager.SimplePageFunc(func(options metav1.ListOptions) (runtime.Object, error) {
		page, err := read(options)
		return &metav1.List{ListMeta: page}, err
	})
	list, _, err := pages.List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	return meta.NewAccessor().ResourceVersion(list)
}

// EachItem visits the objects of an empty list's kind, a page at a time, and returns the list's resourceVersion.
func EachItem[P runtime.Object](
	ctx context.Context, c client.Reader, empty client.ObjectList, visit func(P) error, options ...client.ListOption,
) (string, error) {
	return EachPage(ctx, func(next metav1.ListOptions) (metav1.ListMeta, error) {
		page := empty.DeepCopyObject().(client.ObjectList)
		paged := append(slices.Clip(options), client.Limit(next.Limit), client.Continue(next.Continue))
		if err := c.List(ctx, page, paged...); err != nil {
			return metav1.ListMeta{}, err
		}
		err := meta.EachListItem(page, func(item runtime.Object) error { return visit(item.(P)) })
		return metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}, err
	})
}
