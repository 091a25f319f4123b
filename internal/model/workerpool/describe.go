package workerpool

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// A Description is a cluster's MachineSets, expressed as WorkerPools.
type Description struct {
	Pools []v1alpha1.WorkerPool
	// Notes say what the pools do not express.
	Notes []string
}

// A group is sets that one pool can describe: they differ in zone and count only.
type group struct {
	name      string
	spec      v1alpha1.WorkerPoolSpec
	installer bool
	sets      []*machinev1.MachineSet
	zones     []string
}

// Describe returns pools that adopt the live sets as they are.
func Describe(state *cluster.State) Description {
	d := describer{state: state, capacity: capacity.New(state), sources: newSources(state, &v1alpha1.WorkerPool{})}
	for _, set := range d.sources.sets {
		d.add(set)
	}
	taken := map[string]bool{}
	for _, pool := range state.WorkerPools {
		taken[pool.Name] = true
	}
	for _, set := range d.sources.sets {
		taken[set.Labels[v1alpha1.PoolLabel]] = true
	}
	// The installer's sets are named first, so that their pool gets no numeric suffix.
	for _, g := range slices.Concat(filter(d.groups, isInstaller), filter(d.groups, not(isInstaller))) {
		name := g.name
		for n := 2; taken[name]; n++ {
			name = fmt.Sprintf("%s-%d", g.name, n)
		}
		taken[name] = true
		d.addPool(name, g)
	}
	return d.Description
}

func isInstaller(g *group) bool { return g.installer }

type describer struct {
	Description
	state    *cluster.State
	capacity *capacity.Cluster
	sources  sources
	groups   []*group
}

func (d *describer) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func (d *describer) add(set *machinev1.MachineSet) {
	why := unadoptable(set, d.state.WorkerPools, "")
	if owner := set.Labels[v1alpha1.PoolLabel]; why == "" && owner != "" {
		why = "it is left from WorkerPool " + owner + ", which picks it up when it is created again"
	}
	if why != "" {
		d.note("MachineSet %s is left out: %s", set.Name, why)
		return
	}
	spec, zone := specOf(&set.Spec.Template), d.sources.inheritanceOf(set).Zone
	next := &group{
		name: d.nameFor(set, spec, zone), spec: d.specFor(set, spec),
		installer: handover.IsInstallerSet(set, d.sources.install),
	}
	i := slices.IndexFunc(d.groups, func(g *group) bool {
		return g.name == next.name && g.installer == next.installer &&
			string(encode(g.spec)) == string(encode(next.spec)) &&
			!slices.Contains(g.zones, zone) && d.autoscaled(g.sets[0]) == d.autoscaled(set)
	})
	if i < 0 {
		i, d.groups = len(d.groups), append(d.groups, next)
	}
	d.groups[i].sets, d.groups[i].zones = append(d.groups[i].sets, set), append(d.groups[i].zones, zone)
}

func (d *describer) autoscaled(set *machinev1.MachineSet) bool {
	return d.capacity.OtherScaler(set) != nil
}

var shortSuffix = regexp.MustCompile(`-([a-z]|[0-9]+)$`)

// nameFor derives a pool name from the set's name, by removing the cluster's name and the zone.
func (d *describer) nameFor(set *machinev1.MachineSet, spec machineapi.ProviderSpec, zone string) string {
	name := strings.TrimPrefix(set.Name, d.state.Name()+"-")
	for _, suffix := range []string{"-" + text(spec, "location") + zone, "-" + dnsLabel(zone)} {
		if trimmed, found := strings.CutSuffix(name, suffix); found {
			return poolName(trimmed)
		}
	}
	return poolName(shortSuffix.ReplaceAllString(name, ""))
}

func poolName(text string) string {
	const room = 58 // A number may follow.
	name := dnsLabel(text)
	return cmp.Or(strings.Trim(name[:min(len(name), room)], "-"), workerRole)
}

// specFor returns a pool spec with only what the set's Machines already have, so that applying it changes no node.
func (d *describer) specFor(set *machinev1.MachineSet, provider machineapi.ProviderSpec) v1alpha1.WorkerPoolSpec {
	template, members := set.Spec.Template, d.capacity.Members(set)
	spec := v1alpha1.WorkerPoolSpec{InstanceType: text(provider, platforms[provider.Kind()].instanceType)}
	var partial []string
	for _, key := range slices.Sorted(maps.Keys(template.Spec.Labels)) {
		value := template.Spec.Labels[key]
		if d.onAll(members, func(labels map[string]string, _ []corev1.Taint) bool {
			got, has := labels[key]
			return has && got == value
		}) {
			if spec.Labels == nil {
				spec.Labels = map[string]v1alpha1.LabelValue{}
			}
			spec.Labels[key] = v1alpha1.LabelValue(value)
		} else {
			partial = append(partial, "label "+key)
		}
	}
	for _, taint := range template.Spec.Taints {
		if d.onAll(members, func(_ map[string]string, taints []corev1.Taint) bool {
			i := indexOfTaint(taints, taint)
			return i >= 0 && taints[i].Value == taint.Value
		}) {
			spec.Taints = append(spec.Taints, v1alpha1.PoolTaint{
				Key: taint.Key, Value: v1alpha1.LabelValue(taint.Value), Effect: taint.Effect,
			})
		} else {
			partial = append(partial, "taint "+taintKey(taint))
		}
	}
	if len(partial) > 0 {
		d.note("MachineSet %s: not all of its nodes have the %s; these stay in its template, "+
			"and the pool does not list them", set.Name, strings.Join(partial, ", "))
	}
	if n := count(members, func(m *machinev1.Machine) bool { return !madeFrom(m, provider, provider) }); n > 0 {
		d.note("MachineSet %s: %d of its Machines were made from another provider spec; "+
			"the pool counts them as outdated, "+
			"and RollingUpdate would replace them", set.Name, n)
	}
	d.setRole(&spec, set, members)
	d.noteExtras(set)
	return spec
}

// onAll reports whether has is true of every Machine's Node, or of the Machine itself if it has no Node yet.
func (d *describer) onAll(machines []*machinev1.Machine, has func(map[string]string, []corev1.Taint) bool) bool {
	return !slices.ContainsFunc(machines, func(m *machinev1.Machine) bool {
		if node := d.capacity.Node(m); node != nil {
			return !has(node.Labels, node.Spec.Taints)
		}
		return !has(m.Spec.Labels, m.Spec.Taints)
	})
}

func (d *describer) setRole(spec *v1alpha1.WorkerPoolSpec, set *machinev1.MachineSet, members []*machinev1.Machine) {
	role := cmp.Or(set.Spec.Template.Labels[machineapi.RoleLabel], workerRole)
	switch key := nodeRolePrefix + role; {
	case role == workerRole:
	case d.onAll(members, func(labels map[string]string, _ []corev1.Taint) bool { _, has := labels[key]; return has }):
		if spec.Role = role; spec.Labels[key] == "" {
			delete(spec.Labels, key)
		}
	default:
		// The label could move the nodes to another MachineConfigPool, which reboots them.
		d.note("MachineSet %s: its Machines have the role %s but its nodes lack the label %s, "+
			"so the pool makes them workers; "+
			"add role: %s to keep the role and label the nodes", set.Name, role, key, role)
	}
}

func (d *describer) noteExtras(set *machinev1.MachineSet) {
	spec := set.Spec.Template.Spec
	var extras []string
	for name, present := range map[string]bool{
		"node annotations": len(spec.Annotations) > 0,
		"lifecycle hooks":  len(spec.LifecycleHooks.PreDrain)+len(spec.LifecycleHooks.PreTerminate) > 0,
		"deletePolicy": set.Spec.DeletePolicy != "" &&
			set.Spec.DeletePolicy != string(machinev1.RandomMachineSetDeletePolicy),
		"minReadySeconds": set.Spec.MinReadySeconds > 0,
	} {
		if present {
			extras = append(extras, name)
		}
	}
	if slices.Sort(extras); len(extras) > 0 {
		d.note("MachineSet %s: a pool has no field for its %s; the set keeps them, but a new set would not have them",
			set.Name, strings.Join(extras, ", "))
	}
}

func (d *describer) addPool(name string, g *group) {
	pool := v1alpha1.WorkerPool{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "WorkerPool"},
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name},
		Spec:       g.spec,
	}
	var names []string
	var counts []int
	total := 0
	for _, set := range g.sets {
		names, counts, total =
			append(names, set.Name), append(counts, capacity.Replicas(set)), total+capacity.Replicas(set)
	}
	if d.autoscaled(g.sets[0]) {
		pool.Spec.Autoscaling = d.bounds(name, g)
	} else if pool.Spec.Replicas = ptr.To(int32(total)); slices.Max(counts)-slices.Min(counts) > 1 {
		d.note("WorkerPool %s: the counts %v are uneven; they stay so, and a change of replicas evens them out", name,
			counts)
	}
	if g.installer && len(g.zones) == len(d.sources.installer) && count(d.groups, isInstaller) == 1 {
		pool.Spec.InstallerSets = v1alpha1.InstallerSetsAdopt
	} else {
		pool.Spec.Adopt = names
		d.note("WorkerPool %s: spec.adopt names this cluster's sets, whose provider specs it keeps without "+
			"spelling them out; "+
			"for another cluster, remove it and put their differences from the workers in spec.providerSpec", name)
	}
	if errs := Validate(&pool); len(errs) > 0 {
		d.note("MachineSets %s are left out: %v", strings.Join(names, ", "), errs.ToAggregate())
		return
	}
	d.Pools = append(d.Pools, pool)
}

// bounds sums up the sets' MachineAutoscalers, or returns nil if something else controls a set's replicas.
func (d *describer) bounds(name string, g *group) *v1alpha1.PoolAutoscaling {
	var bounds v1alpha1.PoolAutoscaling
	var autoscalers []string
	for _, set := range g.sets {
		i := slices.IndexFunc(d.state.MachineAutoscalers, func(a cluster.MachineAutoscaler) bool {
			return a.Namespace == Namespace && a.Spec.ScaleTargetRef.Name == set.Name
		})
		if i < 0 {
			d.note("WorkerPool %s has no replicas: %s", name, d.capacity.OtherScaler(set).Message)
			return nil
		}
		a := d.state.MachineAutoscalers[i]
		bounds.Min, bounds.Max, autoscalers =
			bounds.Min+a.Spec.MinReplicas, bounds.Max+a.Spec.MaxReplicas, append(autoscalers, a.Name)
	}
	d.note("WorkerPool %s: the MachineAutoscalers %s stay in charge; delete them, and the pool makes its own with "+
		"the bounds spread evenly",
		name, strings.Join(autoscalers, ", "))
	return &bounds
}
