package capacity

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// scope selects pods by namespace and label.
type scope struct {
	// namespaces holds metav1.NamespaceAll alone to mean every namespace.
	namespaces []string
	selector   labels.Selector
}

func newScope(selector *metav1.LabelSelector, namespaces ...string) scope {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		parsed = labels.Nothing()
	}
	return scope{namespaces: slices.Compact(slices.Sorted(slices.Values(namespaces))), selector: parsed}
}

func (s scope) matches(pod *corev1.Pod) bool {
	inNamespace := slices.Contains(s.namespaces, metav1.NamespaceAll) || slices.Contains(s.namespaces, pod.Namespace)
	return inNamespace && s.selector.Matches(labels.Set(pod.Labels))
}

// key is equal for equal scopes.
func (s scope) key() string {
	if _, selectable := s.selector.Requirements(); !selectable {
		return "none"
	}
	return strings.Join(s.namespaces, ",") + "|" + s.selector.String()
}

// bucket identifies the pods of a namespace that have one label. An empty namespace or key matches any. Buckets avoid
// matching every selector against every pod.
type bucket struct{ namespace, key, value string }

// buckets returns disjoint buckets that together hold every pod of the scope,
// choosing the requirement whose buckets are smallest by size.
func (s scope) buckets(size func(bucket) int) []bucket {
	requirements, selectable := s.selector.Requirements()
	if !selectable {
		return nil
	}
	best, bestSize := s.bucketsOf("", ""), -1
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.In {
			continue
		}
		buckets, total := s.bucketsOf(r.Key(), r.Values().List()...), 0
		for _, b := range buckets {
			total += size(b)
		}
		if bestSize < 0 || total < bestSize {
			best, bestSize = buckets, total
		}
	}
	return best
}

func (s scope) bucketsOf(key string, values ...string) []bucket {
	var buckets []bucket
	for _, namespace := range s.namespaces {
		for _, value := range values {
			buckets = append(buckets, bucket{namespace, key, value})
		}
	}
	return buckets
}

// eachBucket calls visit for every bucket that the pod is in.
func eachBucket(pod *corev1.Pod, visit func(bucket)) {
	for _, namespace := range slices.Compact([]string{pod.Namespace, metav1.NamespaceAll}) {
		visit(bucket{namespace: namespace})
		for key, value := range pod.Labels {
			visit(bucket{namespace, key, value})
		}
	}
}

// scopeIndex finds the values whose scope matches a given pod.
type scopeIndex[T any] map[bucket][]scoped[T]

type scoped[T any] struct {
	scope scope
	value T
}

func (index scopeIndex[T]) add(s scope, value T) {
	for _, b := range s.buckets(func(b bucket) int { return len(index[b]) }) {
		index[b] = append(index[b], scoped[T]{s, value})
	}
}

// matching returns the values in no particular order.
func (index scopeIndex[T]) matching(pod *corev1.Pod) []T {
	if len(index) == 0 {
		return nil
	}
	var values []T
	eachBucket(pod, func(b bucket) {
		for _, entry := range index[b] {
			if entry.scope.matches(pod) {
				values = append(values, entry.value)
			}
		}
	})
	return values
}
