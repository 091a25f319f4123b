package workerpool

import (
	"maps"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// otherScalerOf describes another controller of the replicas of a zone's set, or returns "".
func (p *pool) otherScalerOf(z *zone) string {
	if z.set == nil {
		return ""
	}
	for _, a := range sortedByName(p.state.MachineAutoscalers) {
		if a.Namespace == Namespace && a.Spec.ScaleTargetRef.Name == z.setName && !p.owns(a) {
			return "MachineAutoscaler " + a.Name + " is not the pool's, and holds MachineSet " + z.setName +
				"; delete it to hand the count over"
		}
	}
	// The annotations of the pool's own autoscaler remain for a moment after it is deleted.
	if name := p.capacity.Autoscaler(z.set); name == z.setName || name == Namespace+"/"+z.setName {
		return ""
	}
	if obstacle := p.capacity.OtherScaler(z.set); obstacle != nil {
		return obstacle.Message
	}
	return ""
}

// updateAutoscalers keeps one MachineAutoscaler, named as its set, for each zone that may grow.
func (s updater) updateAutoscalers() {
	wanted, untouched := map[string]*zone{}, map[string]bool{}
	for _, z := range s.zones {
		untouched[z.setName] = z.faulty
		if z.max > 0 && z.otherScaler == "" && !z.faulty {
			wanted[z.setName] = z
		}
	}
	for _, live := range sortedByName(s.state.MachineAutoscalers) {
		if live.Namespace != Namespace || untouched[live.Name] {
			continue
		}
		z := wanted[live.Name]
		delete(wanted, live.Name)
		switch {
		case !s.owns(live):
			if z != nil {
				s.problem(ReasonNameCollision,
					"MachineAutoscaler %s exists and is not this pool's; delete or rename it", live.Name)
			}
		case live.DeletionTimestamp != nil:
			s.wait(ReasonWaitingForMachineAPI, "MachineAutoscaler %s is being deleted", live.Name)
		case z == nil:
			s.write(live, nil, Note{})
		case live.Spec != autoscalerSpec(z):
			changed := *live
			changed.Spec = autoscalerSpec(z)
			s.write(live, &changed, Note{})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		s.write(nil, &cluster.MachineAutoscaler{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: Namespace, Name: name, Labels: map[string]string{v1alpha1.PoolLabel: s.Name},
			},
			Spec: autoscalerSpec(wanted[name]),
		}, Note{})
	}
}

func autoscalerSpec(z *zone) cluster.MachineAutoscalerSpec {
	return cluster.MachineAutoscalerSpec{
		MinReplicas: int32(z.min),
		MaxReplicas: int32(z.max),
		ScaleTargetRef: cluster.ScaleTarget{
			APIVersion: machinev1.GroupVersion.String(), Kind: "MachineSet", Name: z.setName,
		},
	}
}

// noAutoscaler returns a Note if the pool is autoscaled but no ClusterAutoscaler acts on its MachineAutoscalers.
func noAutoscaler(state *cluster.State, workerPool *v1alpha1.WorkerPool) Note {
	const name = "default" // OpenShift runs no other.
	kind := cluster.ClusterAutoscalers
	if workerPool.Spec.Autoscaling == nil || !state.WasRead(kind) || state.Object(kind, name) != nil {
		return Note{}
	}
	return notef(ReasonNoAutoscaler, "the cluster has no ClusterAutoscaler named %s, so the pool never scales; "+
		"create one, or set replicas in place of autoscaling", name)
}
