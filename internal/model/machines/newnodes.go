package machines

import (
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// addNewNodes records, for later models, the nodes that the change creates and those already being provisioned.
func (c *forecast) addNewNodes() {
	sets, machines := maps.Clone(object.ByName(c.After.MachineSets)), object.ByName(c.After.Machines)
	planned := map[string]model.MachineSet{}
	for _, entry := range c.MachineSets {
		if planned[entry.Name] = entry; sets[entry.Name] == nil && machines[entry.Name] != nil {
			alone := &machinev1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: entry.Name}}
			alone.Spec.Template.Spec, sets[entry.Name] = machines[entry.Name].Spec, alone
		}
	}
	view, pools := capacity.New(c.After), object.ByName(c.After.MachineConfigPools)
	f := &future{setChanges: &setChanges{forecast: c, live: capacity.New(c.Before)}, zones: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		set, entry, missing := sets[name], planned[name], 0
		if !c.Assumed && c.Before.WasRead(cluster.Machines, cluster.Nodes) {
			awaited := func(m *machinev1.Machine) bool { return m.Status.NodeRef == nil && !capacity.Failed(m) }
			missing = capacity.Replicas(set) - len(slices.DeleteFunc(view.Members(set), awaited))
		}
		if missing = min(max(missing, entry.Create), maxFutureNodes-len(c.NewNodes)); missing <= 0 {
			continue
		}
		spec := specOf(set)
		secret := object.StringAt(spec, "userDataSecret", "name") + object.StringAt(spec, "userData", "name")
		bootsIn, _, _ := strings.Cut(secret, "-user-data")
		if bootsIn == "windows" || otherPlatform(c.Before, set) != "" || machineapi.MissesSubnet(c.Before, spec) {
			continue
		}
		// A Secret with any other name is usually a copy of the worker Secret.
		if pools[bootsIn] == nil {
			bootsIn = mco.Worker
		}
		pattern := f.nodeFor(set)
		if bootsIn == mco.Master {
			pattern.Labels["node-role.kubernetes.io/"+mco.Master] = ""
		}
		f.simulated = 0
		for i := range missing {
			_, node := f.simulateMachine(set, pattern)
			c.NewNodes = append(c.NewNodes, model.NewNode{
				Node: node, BootsIn: bootsIn, Source: entry.Source, AlreadyPending: i >= entry.Create,
			})
		}
	}
}
