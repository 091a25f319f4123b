package explain

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

func (q *explainer) explainMachine(machine *machinev1.Machine) Explanation {
	causes := ranked(q.diagnose.machineCause(machine))
	level, state := worst(OK, causes), "is not well"
	switch level {
	case OK:
		state = "runs node " + machine.Status.NodeRef.Name
	case Working:
		state = "is at work: " + causes[0].Text
	case Waiting:
		state = "waits"
	}
	return newExplanation(Ref{KindMachine, machine.Name}, level, state, causes)
}

func (q *explainer) explainSet(set *machinev1.MachineSet) Explanation {
	causes, ready := ranked(q.setCauses(set)...), 0
	for _, machine := range q.capacity.Members(set) {
		if node := q.capacity.Node(machine); node != nil && capacity.Ready(node) {
			ready++
		}
	}
	if !q.wasRead("Node", "Machine") {
		ready = int(set.Status.ReadyReplicas)
	}
	level := worst(OK, causes)
	return newExplanation(Ref{KindMachineSet, set.Name}, level,
		replicaSummary(level, ready, capacity.Replicas(set)), causes)
}

func replicaSummary(level Level, ready, wanted int) string {
	verb := map[Level]string{
		Problem: "is stuck with", Waiting: "waits with", Working: "is changing, and has", OK: "has",
	}[level]
	return fmt.Sprintf("%s %d of %s Ready", verb, ready, safetext.Count(wanted, "node"))
}

func setOf(machine *machinev1.Machine) string {
	if owner := metav1.GetControllerOfNoCopy(machine); owner != nil && owner.Kind == "MachineSet" {
		return owner.Name
	}
	return ""
}

func inMachineAPI(verb, resource, name string) string {
	return command("oc "+verb+" %s -n %s %s", resource+".machine.openshift.io", cluster.MachineNamespace, name)
}

func machineAPILog(container string) string {
	return command("oc logs -n %s deployment/machine-api-controllers -c %s --tail 200",
		cluster.MachineNamespace, container)
}

func (q *explainer) setCauses(set *machinev1.MachineSet) []*Cause {
	var causes []*Cause
	if repair := machineapi.PlanRepair(set, q.State.Machines, q.State.Name()); repair.Action != machineapi.NoRepair {
		cause := newCause(Problem, "UnreplacedToken", "MachineSet %s cannot work as it is: %s", set.Name, repair.Reason)
		if repair.Remedy == "" {
			repair.Remedy = "daytwo's operator repairs it; if this lasts, see the set's events"
		}
		causes = append(causes, cause.remedy(repair.Remedy, inMachineAPI("describe", "machinesets", set.Name)))
	}
	if message := ptr.Deref(set.Status.ErrorMessage, ""); message != "" {
		causes = append(causes,
			newCause(Problem, Unrecognised, "MachineSet %s reports an error that daytwo does not recognise", set.Name).
				quoting(message).remedy("Read the controller's log", machineAPILog("machineset-controller")))
	}
	for _, machine := range q.capacity.Owned(set) {
		causes = append(causes, q.diagnose.machineCause(machine))
	}
	have, want := len(q.capacity.Members(set)), capacity.Replicas(set)
	if have == want || !q.wasRead("Machine") {
		return causes
	}
	if paused := capacity.Paused(set); paused != nil {
		return append(causes, newCause(Waiting, paused.Reason, "%s", paused.Message))
	}
	changed := latest(set.CreationTimestamp.Time, q.lastWrite("MachineSet", set, evidence.Content).Time)
	for _, machine := range q.capacity.Owned(set) {
		changed = latest(changed, machine.CreationTimestamp.Time,
			ptr.Deref(machine.DeletionTimestamp, metav1.Time{}).Time)
	}
	cause := newCause(Working, "Scaling", "MachineSet %s has %d of %s", set.Name, have, safetext.Count(want, "Machine"))
	if q.levelAfter(changed, stepTimeout, Working) == Problem {
		cause.Level = Waiting
		cause.remedy("If this lasts, see what refuses its Machines", inMachineAPI("describe", "machinesets", set.Name),
			machineAPILog("machineset-controller"))
	}
	return append(causes, cause)
}

// machineCause returns what is wrong with a Machine, or what it is doing, or nil if it runs a healthy node.
func (q *diagnoser) machineCause(machine *machinev1.Machine) *Cause {
	node := q.capacity.Node(machine)
	switch {
	case machine.DeletionTimestamp != nil:
		return q.deletionCause(machine)
	case capacity.Failed(machine):
		return q.failedMachine(machine)
	case machine.Status.NodeRef == nil:
		return q.joinCause(machine)
	case node == nil && q.wasRead("Node"):
		return q.addReplaceRemedy(
			newCause(Problem, "NodeGone", "node %s of Machine %s is gone", machine.Status.NodeRef.Name, machine.Name).
				remedy("Restart the instance, and its kubelet registers again"), machine,
			"Replace it. What its local disks hold is lost")
	case node == nil || capacity.Ready(node) || q.machinesOnly:
		return nil
	}
	return q.nodeCause(node)
}

// addReplaceRemedy adds how to replace a Machine. It suggests deleting it only if a MachineSet recreates it.
func (q *diagnoser) addReplaceRemedy(cause *Cause, machine *machinev1.Machine, text string) *Cause {
	switch {
	case q.capacity.ControlPlane(machine):
		return cause.remedy(
			"It is part of the control plane: follow OpenShift's procedure for replacing an unhealthy etcd member")
	case setOf(machine) == "":
		return cause.remedy("No set makes it again: save it, correct it, and create it anew",
			inMachineAPI("get", "machines", machine.Name)+" -o yaml")
	}
	return cause.remedy(text, inMachineAPI("delete", "machines", machine.Name))
}

func (q *diagnoser) failedMachine(machine *machinev1.Machine) *Cause {
	message := quote(ptr.Deref(machine.Status.ErrorMessage, "it gives no reason"))
	cause := newCause(Problem, "MachineFailed", "Machine %s has failed: %s", machine.Name, message)
	if node := q.capacity.Node(machine); node != nil && capacity.Ready(node) {
		return cause.detail("Its node "+node.Name+" is Ready all the same.").
			remedy("Find out why before you delete it, which destroys that node and what its local disks hold",
				inMachineAPI("describe", "machines", machine.Name))
	}
	if machine.Status.NodeRef != nil || machine.Spec.ProviderID != nil {
		return q.addReplaceRemedy(cause, machine,
			"The Machine API replaces no Failed Machine. If its instance is gone or can "+
				"go, with its local disks, delete it")
	}
	i := slices.IndexFunc(q.State.MachineSets, func(set machinev1.MachineSet) bool {
		return set.Name == setOf(machine)
	})
	if i < 0 {
		return q.addReplaceRemedy(cause, machine, "Delete it")
	}
	set := &q.State.MachineSets[i]
	const text = "Correct what the cloud refuses, then delete the Machine: the Machine API replaces none that is Failed"
	if pool := object.ByName(q.State.WorkerPools)[workerPoolOf(set)]; pool != nil {
		return cause.remedy(text+q.gitHint("WorkerPool", pool), editWorkerPool(pool),
			inMachineAPI("delete", "machines", machine.Name))
	}
	return cause.remedy(text+q.gitHint("MachineSet", set), inMachineAPI("edit", "machinesets", set.Name),
		inMachineAPI("delete", "machines", machine.Name))
}

func (q *diagnoser) joinCause(machine *machinev1.Machine) *Cause {
	created := machine.CreationTimestamp.Time
	level := q.levelAfter(created, bootTimeout, Working)
	for _, request := range q.Evidence.Requests {
		isIts := func(a corev1.NodeAddress) bool {
			return a.Address == request.Node || strings.HasPrefix(a.Address, request.Node+".")
		}
		if request.Node == machine.Name || slices.ContainsFunc(machine.Status.Addresses, isIts) {
			return newCause(q.levelAfter(created, bootTimeout, Waiting), "CertificatePending",
				"the kubelet of Machine %s waits for its certificate request %s to be approved", machine.Name,
				request.Name).
				remedy("See why the approver leaves it", "oc logs -n openshift-cluster-machine-approver "+
					"deployment/machine-approver -c machine-approver-controller --tail 100").
				remedy("If you are sure that it is this machine's, approve it",
					command("oc adm certificate approve %s", request.Name))
		}
	}
	hasInstance := machine.Spec.ProviderID != nil
	switch fault := providerFault(machine); {
	case !hasInstance && fault != "":
		return newCause(q.levelAfter(created, stepTimeout, Waiting), "NoInstance",
			"the cloud has not yet made an instance for Machine %s: %s", machine.Name, quote(fault)).
			remedy("Fix that in the cloud account, as with a quota. The Machine API keeps trying",
				machineAPILog("machine-controller"))
	case level == Working:
		return newCause(level, "Joining", "Machine %s has been starting%s", machine.Name, since(created))
	case !hasInstance:
		return newCause(level, Unrecognised, "Machine %s has had no instance%s, and daytwo does not recognise why",
			machine.Name, since(created)).
			remedy("Read the controller's log", machineAPILog("machine-controller"))
	}
	return q.addReplaceRemedy(
		newCause(level, "NeverJoined", "Machine %s has had an instance and no node%s", machine.Name, since(created)).
			detail(
				"Its console says how far it got. It needs port 22623 of the internal API, a boot image that is not "+
					"too old, and the registry.").
			remedy("Find the instance, and read its console in the cloud",
				inMachineAPI("describe", "machines", machine.Name)),
		machine, "Once the cause is fixed, start afresh")
}

// providerFault returns the message of a failed condition in the provider's status, whose shape all clouds share.
func providerFault(machine *machinev1.Machine) string {
	var status struct {
		Conditions []struct {
			Status  string `json:"status"`
			Message string `json:"message"`
		} `json:"conditions"`
	}
	if raw := machine.Status.ProviderStatus; raw != nil && json.Unmarshal(raw.Raw, &status) == nil {
		for _, c := range status.Conditions {
			if c.Status == string(metav1.ConditionFalse) && c.Message != "" {
				return c.Message
			}
		}
	}
	return ""
}

func (q *diagnoser) deletionCause(machine *machinev1.Machine) *Cause {
	began, node := machine.DeletionTimestamp.Time, q.capacity.Node(machine)
	cause := newCause(Working, "Deleting", "Machine %s has been in deletion%s", machine.Name, since(began))
	drained := slices.ContainsFunc(machine.Status.Conditions, func(c machinev1.Condition) bool {
		return c.Type == machinev1.MachineDrained && c.Status == corev1.ConditionTrue
	})
	hooks := machine.Spec.LifecycleHooks.PreDrain
	if drained || node == nil && len(hooks) == 0 {
		hooks = machine.Spec.LifecycleHooks.PreTerminate
	}
	switch {
	case len(hooks) > 0:
		return cause.because(newCause(q.levelAfter(began, updateTimeout, Waiting), "LifecycleHook",
			"Machine %s waits for %s to remove the hook %s", machine.Name, hooks[0].Owner, hooks[0].Name).
			remedy(
				"See what that controller waits for. A hook guards such things as etcd's quorum, so do not remove it",
				inMachineAPI("describe", "machines", machine.Name)))
	case node != nil && !drained:
		drain := q.drainCause(node, began, Working)
		if root := &drain.Causes; len(*root) == 1 && (*root)[0].Code == Unrecognised {
			(*root)[0].Remedies = []Remedy{
				{
					"Read the Machine's conditions, which name the pod",
					[]string{inMachineAPI("describe", "machines", machine.Name)},
				},
			}
		}
		return cause.because(drain)
	case q.levelAfter(began, updateTimeout, Working) == Problem:
		return cause.because(
			newCause(Problem, Unrecognised, "the instance of Machine %s does not go, and daytwo does not recognise why",
				machine.Name).
				quoting(providerFault(machine)).remedy("Read the controller's log",
				machineAPILog("machine-controller")))
	}
	return cause
}
