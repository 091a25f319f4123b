package machines

import (
	"reflect"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
)

var replicasPath = []string{"spec", "replicas"}

// checkReplicas warns if the apply resets replicas, or overrides those set by an autoscaler or the handover.
func (s *setChanges) checkReplicas(e model.Edit, old, set *machinev1.MachineSet) {
	listed, to := object.Has(e.File.Object, replicasPath...), capacity.Replicas(set)
	moves := old != nil && capacity.Replicas(old) != to
	if moves && !listed {
		s.Warn("ReplicasDropped", e.Source, "%s no longer lists replicas, so this apply resets it from %d to 1; "+
			"first take the field from the applier, as with oc apply edit-last-applied",
			e, capacity.Replicas(old))
	}
	switch autoscaler := s.scalers.Autoscaler(set); {
	case autoscaler != "" && moves:
		s.WarnOfHarm("ReplicasAutoscaled", e.Source, "MachineAutoscaler %s has %s at %d, and the apply sets it to "+
			"%d; leave replicas out of the file, or have the applier ignore it (see daytwo argocd)",
			autoscaler, e, capacity.Replicas(old), to)
	case autoscaler != "" && listed && !s.Complete && (old == nil || !sameSet(old, set)):
		s.Warn("ReplicasAutoscaled", e.Source,
			"%s lists replicas, so each apply will undo what MachineAutoscaler %s has done", e, autoscaler)
	case moves && to > capacity.Replicas(old) && handover.HandedOver(old):
		s.Warn("HandoverUndone", e.Source,
			"%s has been handed over, and the apply scales it up again; the handover will leave it so", e)
	}
}

// checkTemplate warns of edits that do less, or more, than they seem to.
func (s *setChanges) checkTemplate(e model.Edit, old, set *machinev1.MachineSet, warned []string) {
	if spec := e.After.Object["spec"]; !machineapi.OptedIn(set) {
		for _, token := range []string{machineapi.DefaultToken, machineapi.BootImageToken} {
			if !reflect.DeepEqual(spec, machineapi.Replace(spec, token, "")) {
				s.Warn("TokenNotEnabled", e.Source,
					`%s holds %s, which is stored as it is unless the set has the annotation %s: "true"`,
					e, token, machineapi.EnabledAnnotation)
			}
		}
	}
	if old == nil {
		return
	}
	if pool := old.Labels[v1alpha1.PoolLabel]; object.ByName(s.After.WorkerPools)[pool] != nil {
		s.Warn("PoolSetEdited", e.Source, "%s belongs to WorkerPool %s, which will undo the edit; change the pool", e,
			pool)
	}
	was, is := old.Spec.Template.Spec, set.Spec.Template.Spec
	if capacity.Replicas(old) > 0 && capacity.Replicas(set) > 0 &&
		(!equality.Semantic.DeepEqual(was.Labels, is.Labels) || !equality.Semantic.DeepEqual(was.Taints, is.Taints)) {
		s.Warn("TemplateOnly", e.Source, "%s changes its nodes' labels or taints, which only new Machines get; "+
			"a WorkerPool gives them to existing nodes too", e)
	}
	_, before := specOf(old).Image()
	if field, image := specOf(set).Image(); image == before && image != "" && image != machineapi.BootImageToken &&
		specOf(old).Architecture() != "" && !specOf(set).SameArchitecture(specOf(old)) {
		s.WarnOfHarm("ImageArchitecture", e.Source,
			"no new Machine of %s boots: its instance type is now %s, and %s stays as it was",
			e, specOf(set).Architecture(), field)
	}
	s.checkImage(e, old, set, warned)
}

// checkImage warns of reverted boot images that the webhook does not report: it sees only sets that opted in, and
// cannot know that the file itself has not changed.
func (s *setChanges) checkImage(e model.Edit, old, set *machinev1.MachineSet, warned []string) {
	field, image := specOf(set).Image()
	_, live := specOf(old).Image()
	_, written := machineapi.ProviderSpecOf(e.File).Image()
	if s.Assumed || live == "" || image == live || written == machineapi.BootImageToken ||
		slices.ContainsFunc(warned, func(warning string) bool { return strings.Contains(warning, field) }) {
		return
	}
	if e.Base != nil {
		if _, earlier := machineapi.ProviderSpecOf(e.Base).Image(); earlier != written &&
			!machineapi.ImageManaged(s.Before, old) {
			return
		}
	}
	s.Warn("ImageReverted", e.Source, "%s: %s goes from %s to %s. If the Machine Config Operator set the live image, "+
		"it will set it again, and degrades after three reverts; "+
		"write the live image into the file or, on AWS and GCP, opt in and write %s", e, field, live, image,
		machineapi.BootImageToken)
}

// warnOfUnschedulablePods warns if the pods of nodes that are sure to be deleted fit nowhere else. Budgets and bare
// pods are checked by the workloads model, along with those of every other drain.
func (s *setChanges) warnOfUnschedulablePods(e model.Edit, machines []*machinev1.Machine, nodes []string) {
	leaving := capacity.Leaving{}
	for _, node := range nodes {
		leaving[node] = true
	}
	for _, machine := range machines {
		if obstacle := s.live.Remove(machine, leaving); obstacle != nil &&
			obstacle.Reason == capacity.ReasonDoesNotFit {
			s.WarnOfHarm("PodDoesNotFit", e.Source, "%s loses nodes, and until others have joined, %s", e,
				obstacle.Message)
			return
		}
	}
}

// warnOfObstacles warns of what would block the drain of any member, for a set that may delete any of them.
func (s *setChanges) warnOfObstacles(e model.Edit, members []*machinev1.Machine) {
	seen := map[string]bool{}
	for _, machine := range members {
		if obstacle := s.live.Check(machine, nil); obstacle != nil && !seen[obstacle.Reason] {
			seen[obstacle.Reason] = true
			s.WarnOfHarm("ScaleInObstacle", e.Source,
				"%s may lose Machine %s, where %s. To choose, annotate those that are to go %s=true",
				e, machine.Name, obstacle.Message, capacity.DeleteAnnotation)
		}
	}
}
