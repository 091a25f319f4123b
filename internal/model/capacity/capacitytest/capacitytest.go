// Package capacitytest builds clusters, as plain values, for tests and benchmarks.
package capacitytest

import (
	"fmt"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// InfraName is the name of every built cluster.
const InfraName = "prod-4qz8w"

// Installed is when the install of every built cluster ended.
var Installed = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// Cluster is a state under construction. A pointer that one of its methods
// returns is good until another object of that kind is added.
type Cluster struct {
	cluster.State
	serials map[string]int
}

// New returns a cluster without nodes, whose install has just ended.
func New() *Cluster {
	c := &Cluster{serials: map[string]int{}}
	c.Infrastructure = &configv1.Infrastructure{Status: configv1.InfrastructureStatus{InfrastructureName: InfraName}}
	c.ClusterVersion = &configv1.ClusterVersion{Status: configv1.ClusterVersionStatus{
		Desired: configv1.Release{Version: "4.21.0"},
		History: []configv1.UpdateHistory{
			{State: configv1.CompletedUpdate, Version: "4.21.0", CompletionTime: &metav1.Time{Time: Installed}},
		},
	}}
	c.OperatorConfig = &v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{
		Name: v1alpha1.OperatorConfigName, CreationTimestamp: metav1.NewTime(Installed),
	}}
	return c
}

// AddInstallerSet adds the installer's set of a zone, named InfraName-worker-ZONE.
func (c *Cluster) AddInstallerSet(zone string, replicas int) *machinev1.MachineSet {
	return c.addSet(InfraName+"-worker-"+zone, zone, replicas, Installed.Add(-time.Hour))
}

// AddReplacementSet adds an opted-in worker set, created an hour after the install.
func (c *Cluster) AddReplacementSet(name, zone string, replicas int) *machinev1.MachineSet {
	set := c.AddSet(name, zone, replicas)
	set.Annotations[machineapi.EnabledAnnotation] = "true"
	return set
}

// AddSet adds a worker set with Machines and Ready Nodes of 4 CPU and 16 GiB.
// Each Machine and its Node are named NAME-0, NAME-1 and so on.
func (c *Cluster) AddSet(name, zone string, replicas int) *machinev1.MachineSet {
	return c.addSet(name, zone, replicas, Installed.Add(time.Hour))
}

func (c *Cluster) addSet(name, zone string, replicas int, created time.Time) *machinev1.MachineSet {
	set := machinev1.MachineSet{ObjectMeta: metav1.ObjectMeta{
		Name: name, Namespace: machineapi.Namespace, UID: types.UID(name), CreationTimestamp: metav1.NewTime(created),
		Labels: map[string]string{}, Annotations: map[string]string{},
	}}
	set.Spec.Replicas = new(int32(replicas))
	set.Spec.Selector.MatchLabels = map[string]string{machineapi.SetLabel: name}
	set.Spec.Template.Labels = map[string]string{machineapi.SetLabel: name, machineapi.RoleLabel: "worker"}
	set.Spec.Template.Spec.Labels = map[string]string{corev1.LabelTopologyZone: zone}
	c.MachineSets = append(c.MachineSets, set)
	for range replicas {
		c.AddMachine(name)
	}
	return &c.MachineSets[len(c.MachineSets)-1]
}

// AddMachine gives a set one more Machine and Node, without changing its count.
func (c *Cluster) AddMachine(setName string) *machinev1.Machine {
	set := c.Set(setName).DeepCopy()
	name := fmt.Sprintf("%s-%d", setName, c.serials[setName])
	c.serials[setName]++
	machine := machinev1.Machine{ObjectMeta: metav1.ObjectMeta{
		Name: name, Namespace: set.Namespace, UID: types.UID(name), CreationTimestamp: set.CreationTimestamp,
		Labels: set.Spec.Template.Labels, Annotations: map[string]string{},
		OwnerReferences: []metav1.OwnerReference{
			{Kind: "MachineSet", Name: set.Name, UID: set.UID, Controller: new(true)},
		},
	}, Spec: set.Spec.Template.Spec}
	machine.Status.Phase = new(machinev1.PhaseRunning)
	machine.Status.NodeRef = &corev1.ObjectReference{Name: name}
	c.Machines = append(c.Machines, machine)

	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname:             name,
		corev1.LabelTopologyZone:         set.Spec.Template.Spec.Labels[corev1.LabelTopologyZone],
		"node-role.kubernetes.io/worker": "",
	}}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	Resize(&node, "4", "16Gi")
	c.Nodes = append(c.Nodes, node)
	return &c.Machines[len(c.Machines)-1]
}

// Resize sets a node's capacity and allocatable.
func Resize(node *corev1.Node, cpu, memory string) {
	node.Status.Capacity = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
		corev1.ResourcePods: resource.MustParse("250"),
	}
	node.Status.Allocatable = node.Status.Capacity.DeepCopy()
}

// AddPod adds a running pod of a ReplicaSet to the namespace shop, labelled app=APP and named APP-0, APP-1 and so on.
func (c *Cluster) AddPod(app, node, cpu string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: fmt.Sprintf("%s-%d", app, c.serials[app]), Namespace: "shop", Labels: map[string]string{"app": app},
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app, Controller: new(true)}},
	}}
	c.serials[app]++
	pod.Spec.NodeName = node
	pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)},
	}}}
	pod.Status.Phase = corev1.PodRunning
	c.Pods = append(c.Pods, pod)
	return pod
}

// AddBudget adds a disruption budget named APP for the pods of an app.
func (c *Cluster) AddBudget(app string, allowed int32) *policyv1.PodDisruptionBudget {
	budget := policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: "shop"}}
	budget.Spec.Selector = App(app)
	budget.Status.DisruptionsAllowed = allowed
	c.Budgets = append(c.Budgets, budget)
	return &c.Budgets[len(c.Budgets)-1]
}

// App selects the pods of an app.
func App(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

// Fail puts a Machine in the phase Failed, and takes its Node away.
func (c *Cluster) Fail(name string) {
	status := &c.Machine(name).Status
	status.Phase, status.ErrorMessage = new(machinev1.PhaseFailed), new("no such subnet")
	c.RemoveNode(name)
}

// RemoveNode takes away a Node and its pods.
func (c *Cluster) RemoveNode(name string) {
	c.Nodes = slices.DeleteFunc(c.Nodes, func(n corev1.Node) bool { return n.Name == name })
	c.Pods = slices.DeleteFunc(c.Pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == name })
}

// Set returns the named MachineSet, or nil.
func (c *Cluster) Set(name string) *machinev1.MachineSet { return find(c.MachineSets, name) }

// Machine returns the named Machine, or nil.
func (c *Cluster) Machine(name string) *machinev1.Machine { return find(c.Machines, name) }

// Node returns the named Node, or nil.
func (c *Cluster) Node(name string) *corev1.Node { return find(c.Nodes, name) }

func find[T any, P interface {
	*T
	metav1.Object
}](items []T, name string) P {
	for i := len(items) - 1; i >= 0; i-- {
		if item := P(&items[i]); item.GetName() == name {
			return item
		}
	}
	return nil
}
