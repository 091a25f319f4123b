package workerpool

import (
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// A resolver works out which zones a pool has, with the set and the provider spec of each.
type resolver struct {
	*pool
	*draft
}

// resolve reports whether the pool's spec can be carried out.
func (r resolver) resolve() bool { return r.findSets() && r.validate() && r.chooseZones() }

// findSets finds the sets that are the pool's already, as they were last left.
func (r resolver) findSets() bool {
	if r.Namespace != Namespace {
		r.problem(ReasonWrongNamespace, "a WorkerPool works only in the namespace %s, not in %q; create it there",
			Namespace, r.Namespace)
		return false
	}
	if r.state.Name() == "" {
		r.problem(ReasonNoSource, "the cluster has no infrastructure name, so it has no Machine API to make nodes with")
		return false
	}
	r.sources = newSources(r.state, r.WorkerPool)
	for _, set := range r.sources.sets {
		if !r.owns(set) {
			continue
		}
		stored, own, err := recordOf(set)
		switch {
		case err != nil:
			r.problem(ReasonUnreadableRecord, "%v", err)
		case own:
			z := &zone{name: r.sources.zoneOf(stored.Inherited), setName: set.Name, set: set, record: stored}
			z.stamp, z.managed = set.Spec.Template.Annotations[StampAnnotation], true
			if stored.Leaving {
				r.leaving = append(r.leaving, z)
			} else {
				r.zones = append(r.zones, z)
			}
		case !slices.Contains(r.Spec.Adopt, set.Name):
			r.warn("MachineSet %s has the label %s=%s but is not one of the pool's; remove the label", set.Name,
				v1alpha1.PoolLabel, r.Name)
		}
	}
	return len(r.problems) == 0
}

// chooseZones decides which zones the pool wants, and the set and provider spec of each.
func (r resolver) chooseZones() bool {
	before, leftBefore := r.zones, r.leaving
	own := r.allZones()
	listed := r.listedForAdoption(own)
	names := r.zoneNames(listed)
	if len(r.problems) > 0 {
		return false
	}
	r.zones = nil
	for _, name := range names {
		z := &zone{name: name, setName: SetName(r.state.Name(), r.Name, name)}
		if i := slices.IndexFunc(own, func(o *zone) bool { return o.name == name }); i >= 0 {
			*z = *own[i]
			own = slices.Delete(own, i, i+1)
		}
		r.adopt(z, listed[name])
		r.zones = append(r.zones, z)
	}
	r.leaving = own
	for _, z := range r.zones {
		if !r.inherit(z) || !r.declare(z) {
			r.zones, r.leaving = before, leftBefore
			return false
		}
	}
	for _, z := range r.zones {
		r.checkSet(z)
	}
	return true
}

// zoneNames returns the pool's zones in order. Without spec.zones, the pool keeps every zone that it has ever had.
func (r resolver) zoneNames(listed map[string]*machinev1.MachineSet) []string {
	var names []string
	for _, name := range r.Spec.Zones {
		names = append(names, r.sources.canonical(name))
	}
	if len(names) > 0 {
		for _, name := range slices.Sorted(maps.Keys(listed)) {
			if !slices.Contains(names, name) {
				r.warn("MachineSet %s is not adopted, as its zone %s is not in spec.zones", listed[name].Name, name)
			}
		}
	} else {
		names = slices.Concat(slices.Collect(maps.Keys(listed)), slices.Collect(maps.Keys(r.sources.own)))
		if len(r.Spec.Adopt) == 0 || r.Spec.InstallerSets == v1alpha1.InstallerSetsAdopt {
			names = slices.AppendSeq(names, maps.Keys(r.sources.installer))
		}
		if len(names) == 0 {
			names = slices.Collect(maps.Keys(r.sources.others))
		}
		if from := r.sources.set(r.Spec.From); len(names) == 0 && from != nil {
			names = append(names, r.sources.inheritanceOf(from).Zone)
		}
	}
	if len(names) == 0 {
		r.problem(ReasonNoSource, "the cluster has none of the installer's worker MachineSets; "+
			"name a MachineSet to inherit from in spec.from")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// listedForAdoption returns, by zone, the sets in spec.adopt that are not the pool's yet.
func (r resolver) listedForAdoption(own []*zone) map[string]*machinev1.MachineSet {
	listed := map[string]*machinev1.MachineSet{}
	for _, name := range r.Spec.Adopt {
		set := r.sources.set(name)
		if slices.ContainsFunc(own, func(z *zone) bool { return z.setName == name }) {
			continue
		}
		if set == nil {
			if !slices.ContainsFunc(r.Status.Inherited, func(i v1alpha1.Inheritance) bool { return i.Source == name }) {
				r.problem(ReasonCannotAdopt,
					"spec.adopt names MachineSet %s, which does not exist; take it out to make a new set", name)
			}
			continue
		}
		zoneName := r.sources.inheritanceOf(set).Zone
		switch why := unadoptable(set, r.state.WorkerPools, r.Name); {
		case why != "":
			r.problem(ReasonCannotAdopt, "MachineSet %s cannot be adopted: %s", name, why)
		case listed[zoneName] != nil:
			r.problem(ReasonCannotAdopt, "MachineSets %s and %s are in the same zone; give each a pool of its own",
				listed[zoneName].Name, name)
		}
		listed[zoneName] = set
	}
	return listed
}

// unadoptable says why a pool may not take a set over, or returns "".
func unadoptable(set *machinev1.MachineSet, pools []v1alpha1.WorkerPool, adopter string) string {
	owner := set.Labels[v1alpha1.PoolLabel]
	switch {
	case owner != adopter && slices.ContainsFunc(pools, func(p v1alpha1.WorkerPool) bool {
		return p.Namespace == Namespace && p.Name == owner
	}):
		return "it belongs to WorkerPool " + owner
	case set.DeletionTimestamp != nil:
		return "it is being deleted"
	case machineapi.OptedIn(set):
		return "it uses tokens, so it is applied from a file, which would undo the pool's changes"
	case len(set.OwnerReferences) > 0:
		return "it is owned by " + set.OwnerReferences[0].Kind + " " + set.OwnerReferences[0].Name
	case slices.ContainsFunc(slices.Collect(maps.Keys(set.Labels)), func(key string) bool {
		return strings.HasPrefix(key, "hive.openshift.io/")
	}):
		return "Hive manages it from a MachinePool"
	case capacity.ControlPlaneRole(set.Spec.Template.Labels[machineapi.RoleLabel]):
		return "it makes control plane Machines"
	case set.Status.AuthoritativeAPI != "" && set.Status.AuthoritativeAPI != machinev1.MachineAuthorityMachineAPI:
		return "the Cluster API manages it"
	case len(specOf(&set.Spec.Template)) == 0:
		return "it has no provider spec"
	}
	return ""
}

// adopt gives a zone without a set the one from spec.adopt, or the installer's set under installerSets: Adopt.
func (r resolver) adopt(z *zone, set *machinev1.MachineSet) {
	if set == nil && r.Spec.InstallerSets == v1alpha1.InstallerSetsAdopt {
		candidates := r.sources.adoptable[z.name]
		if len(candidates) == 0 && z.record.Adopted == "" {
			r.warn("zone %s has no installer's MachineSet left to adopt, so the pool has a set of its own there",
				z.name)
		}
		for _, candidate := range candidates {
			if why := unadoptable(candidate, r.state.WorkerPools, r.Name); why != "" {
				r.warn("MachineSet %s is not adopted: %s", candidate.Name, why)
			} else if set == nil {
				set = candidate
			} else {
				r.warn("MachineSet %s is not adopted, as a pool has one set in each zone", candidate.Name)
			}
		}
	}
	switch {
	case set == nil:
	case z.set != nil:
		r.warn("MachineSet %s is not adopted, as the pool has MachineSet %s in that zone already", set.Name, z.setName)
	default:
		z.set, z.setName, z.adopting = set, set.Name, true
	}
}

// checkSet marks a zone as faulty if its set is being deleted, or the set's name is taken.
func (r resolver) checkSet(z *zone) {
	switch other := r.sources.set(z.setName); {
	case z.set != nil && z.set.DeletionTimestamp != nil:
		z.faulty = true
		r.wait(ReasonWaitingForMachineAPI, "MachineSet %s is being deleted, and will be made again", z.setName)
	case z.set != nil:
	case other != nil:
		z.faulty = true
		r.problem(ReasonNameCollision, "MachineSet %s exists and %s; %s", z.setName, describeOwner(other),
			r.collisionRemedy(z, other))
	case count(r.zones, func(o *zone) bool { return o.setName == z.setName }) > 1:
		z.faulty = true
		r.problem(ReasonNameCollision, "two zones would both have a MachineSet named %s; give each a pool of its own",
			z.setName)
	}
}

func describeOwner(set metav1.Object) string {
	if owner := set.GetLabels()[v1alpha1.PoolLabel]; owner != "" {
		return "is labelled as one of WorkerPool " + owner
	}
	return "is not this pool's"
}

func (r resolver) collisionRemedy(z *zone, other *machinev1.MachineSet) string {
	if slices.Contains(r.sources.adoptable[z.name], other) {
		return "rename the pool, or take the set over with installerSets: Adopt"
	}
	return "rename the pool, or take the set over by listing it in spec.adopt"
}
