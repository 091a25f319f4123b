package capacity

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// Size is an amount of CPU and memory.
type Size struct {
	MilliCPU int64
	// Memory is in bytes.
	Memory int64
}

// SizeOf returns a node's capacity. Capacity rather than allocatable is what
// makes two small nodes equal one of twice the size; whether pods fit is
// judged separately, on allocatable.
func SizeOf(node *corev1.Node) Size {
	list := node.Status.Capacity
	if len(list) == 0 {
		list = node.Status.Allocatable
	}
	return Size{MilliCPU: list.Cpu().MilliValue(), Memory: list.Memory().Value()}
}

// Plus returns the sum of two sizes.
func (s Size) Plus(other Size) Size {
	return Size{MilliCPU: s.MilliCPU + other.MilliCPU, Memory: s.Memory + other.Memory}
}

// Max returns the larger CPU and the larger memory of two sizes.
func (s Size) Max(other Size) Size {
	return Size{MilliCPU: max(s.MilliCPU, other.MilliCPU), Memory: max(s.Memory, other.Memory)}
}

// Covers reports whether s makes up for what has been removed and for one more node, within a tenth of that node:
// instance types of one nominal size differ slightly in memory.
func (s Size) Covers(removed, next Size) bool {
	total := removed.Plus(next)
	return total.MilliCPU <= s.MilliCPU+next.MilliCPU/10 && total.Memory <= s.Memory+next.Memory/10
}

// String gives the size as in "12 CPU and 46.5 GiB".
func (s Size) String() string {
	return fmt.Sprintf("%g CPU and %g GiB", float64(s.MilliCPU)/1000, float64((s.Memory*10+1<<29)>>30)/10)
}
