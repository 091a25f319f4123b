package machineconfig

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// assignNewNodes puts the nodes that do not exist yet into their pools, on the config that they will boot with. A
// Machine gets its labels only once it is a node, so it boots in one pool and may then move to another.
func (m *poolsPlan) assignNewNodes() {
	m.coming = map[string]model.NewNode{}
	var nodes []corev1.Node
	for _, coming := range m.Earlier.NewNodes {
		node := coming.Node
		node.CreationTimestamp = metav1.NewTime(m.Now)
		if live := m.was.pools[coming.BootsIn]; live != nil {
			// The Machine Config Server serves a new target only once a node runs it, which may be after the Machine
			// has booted.
			served := cmp.Or(live.Status.Configuration.Name, live.Spec.Configuration.Name)
			if live.Status.UpdatedMachineCount > 0 {
				served = live.Spec.Configuration.Name
			}
			node.Annotations = map[string]string{
				mco.CurrentConfigAnnotation: served, mco.DesiredConfigAnnotation: served,
				mco.StateAnnotation: mco.StateDone,
			}
			if served == "" {
				// mco.Schedule would treat a node without a config as updating.
				node.Annotations[mco.CurrentConfigAnnotation], node.Annotations[mco.DesiredConfigAnnotation] =
					firstBoot, firstBoot
			}
			m.coming[node.Name], nodes = coming, append(nodes, node)
		}
	}
	for pool, members := range mco.Assign(m.After.MachineConfigPools, nodes).Nodes {
		empty := len(m.is.members.Nodes[pool]) == 0
		for _, node := range members {
			coming := m.coming[node.Name]
			// A MachineSet can wait for ever, such as for hosts. So nodes that were expected before the change count
			// only if the pool would otherwise seem empty.
			if coming.AlreadyPending && !empty {
				continue
			}
			if m.was.members.Pool[node.Name] = coming.BootsIn; coming.AlreadyPending {
				m.was.members.Pool[node.Name] = pool
			}
			m.is.members.Pool[node.Name], m.is.members.Nodes[pool] = pool, append(m.is.members.Nodes[pool], node)
		}
	}
}

// firstBoot is a placeholder for the config of a new node whose pool has no rendered config.
const firstBoot = "(first boot)"

// isNew reports whether the node does not exist yet.
func (m *poolsPlan) isNew(node corev1.Node) bool {
	_, found := m.coming[node.Name]
	return found
}
