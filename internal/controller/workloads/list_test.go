package workloads

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
)

func TestALiveReadTakesOnlyTheSameVersionFromTheCache(t *testing.T) {
	pod := func(name string, uid types.UID, version string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: uid, ResourceVersion: version},
		}
	}
	cached, store := pod("cart", "a", "1"), toolscache.NewStore(toolscache.MetaNamespaceKeyFunc)
	if err := store.Add(cached); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		store      toolscache.Store
		live, want *corev1.Pod
	}{
		"unchanged": {store, pod("cart", "a", "1"), cached},
		"changed":   {store, pod("cart", "a", "2"), nil},
		"recreated": {store, pod("cart", "b", "1"), nil},
		"new":       {store, pod("web", "c", "3"), nil},
		"no watch":  {nil, pod("cart", "a", "1"), nil},
	} {
		if got := sameVersion(c.store, c.live); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
