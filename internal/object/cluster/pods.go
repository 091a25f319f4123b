package cluster

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
)

// recentControllers bounds what a PodTrimmer keeps of pods that are gone.
const recentControllers = 512

// PodTrimmer makes a cluster's pods small enough to keep in memory.
type PodTrimmer struct {
	// latest holds the last pod of each controller, by the controller's UID.
	latest *lru.Cache
}

// NewPodTrimmer returns a PodTrimmer that has seen no pod.
func NewPodTrimmer() *PodTrimmer { return &PodTrimmer{latest: lru.New(recentControllers)} }

// Trim calls TrimPod, and then points the pod's larger fields at those of its controller's previous pod, where they are
// equal. The pod must not be modified afterwards.
func (t *PodTrimmer) Trim(p *corev1.Pod) {
	TrimPod(p)
	controller := metav1.GetControllerOfNoCopy(p)
	if controller == nil {
		return
	}
	if found, ok := t.latest.Get(controller.UID); ok {
		previous := found.(*corev1.Pod)
		share(&p.Labels, previous.Labels)
		share(&p.OwnerReferences, previous.OwnerReferences)
		share(&p.Spec.Containers, previous.Spec.Containers)
		share(&p.Spec.InitContainers, previous.Spec.InitContainers)
		share(&p.Spec.NodeSelector, previous.Spec.NodeSelector)
		share(&p.Spec.Affinity, previous.Spec.Affinity)
		share(&p.Spec.Tolerations, previous.Spec.Tolerations)
		share(&p.Spec.TopologySpreadConstraints, previous.Spec.TopologySpreadConstraints)
		share(&p.Status.Conditions, previous.Status.Conditions)
	}
	t.latest.Add(controller.UID, p)
}

func share[T any](field *T, previous T) {
	if reflect.DeepEqual(*field, previous) {
		*field = previous
	}
}

// TrimPod keeps, in place, only what scheduling and eviction depend on. It drops environments, commands and
// annotations, which can contain secrets.
func TrimPod(p *corev1.Pod) {
	meta := metav1.ObjectMeta{
		Name: p.Name, Namespace: p.Namespace, UID: p.UID, ResourceVersion: p.ResourceVersion,
		Labels: p.Labels, OwnerReferences: p.OwnerReferences, DeletionTimestamp: p.DeletionTimestamp,
	}
	for _, key := range []string{corev1.MirrorPodAnnotationKey, "cluster-autoscaler.kubernetes.io/safe-to-evict"} {
		if value, ok := p.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&meta, key, value)
		}
	}
	p.ObjectMeta = meta
	p.Spec = corev1.PodSpec{
		NodeName: p.Spec.NodeName, NodeSelector: p.Spec.NodeSelector, Affinity: p.Spec.Affinity,
		Tolerations: p.Spec.Tolerations, TopologySpreadConstraints: p.Spec.TopologySpreadConstraints,
		Overhead: p.Spec.Overhead, Resources: p.Spec.Resources, ResourceClaims: p.Spec.ResourceClaims,
		HostNetwork: p.Spec.HostNetwork, SchedulingGates: p.Spec.SchedulingGates,
		Containers:     trimContainers(p.Spec.Containers),
		InitContainers: trimContainers(p.Spec.InitContainers),
		Volumes:        claimedVolumes(p.Spec.Volumes),
	}
	status := corev1.PodStatus{Phase: p.Status.Phase}
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.PodScheduled && c.Status != corev1.ConditionTrue {
			status.Conditions = append(status.Conditions, corev1.PodCondition{
				Type: c.Type, Status: c.Status, Reason: c.Reason,
			})
		}
	}
	p.Status = status
}

// trimContainers makes a new list, since an informer may trim a pod again after it has come to share the old one.
func trimContainers(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i, c := range containers {
		kept := corev1.Container{
			Name: c.Name, RestartPolicy: c.RestartPolicy,
			Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests},
		}
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				kept.Ports = append(kept.Ports, port)
			}
		}
		containers[i] = kept
	}
	return containers
}

func claimedVolumes(volumes []corev1.Volume) []corev1.Volume {
	var kept []corev1.Volume
	for _, v := range volumes {
		if v.PersistentVolumeClaim != nil {
			kept = append(kept, v)
		}
	}
	return kept
}
