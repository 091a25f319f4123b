package cluster

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func replica(cpu string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Labels:          map[string]string{"app": "cart"},
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "1", Controller: new(true)}},
	}}
	pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)},
	}}}
	pod.Spec.Tolerations = []corev1.Toleration{{Key: "gpu"}}
	return pod
}

func TestReplicasShareOnlyEqualFields(t *testing.T) {
	first, same, resized := replica("1"), replica("1"), replica("2")
	trimmer := NewPodTrimmer()
	for _, pod := range []*corev1.Pod{first, same, resized} {
		want := pod.DeepCopy()
		if trimmer.Trim(pod); !reflect.DeepEqual(pod, want) {
			t.Errorf("trimming changed the pod to %+v", pod)
		}
	}
	if &same.Spec.Containers[0] != &first.Spec.Containers[0] {
		t.Error("equal containers are not shared")
	}
	if &resized.Spec.Tolerations[0] != &first.Spec.Tolerations[0] {
		t.Error("a pod with other requests does not share its equal tolerations")
	}
}

func TestTrimmingDoesNotWriteToContainersThatMayBeShared(t *testing.T) {
	pod := replica("1")
	shared := pod.Spec.Containers
	shared[0].Image = "cart"
	if NewPodTrimmer().Trim(pod); shared[0].Image != "cart" || pod.Spec.Containers[0].Image != "" {
		t.Errorf("the shared list has the image %q, and the pod %q", shared[0].Image, pod.Spec.Containers[0].Image)
	}
}
