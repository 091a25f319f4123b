package generators

import (
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// selectedPools returns the pools that an object's machineConfigPoolSelector matches.
func (m *model) selectedPools(obj *unstructured.Unstructured) []*mcfgv1.MachineConfigPool {
	id, written :=
		IDOf(obj), specOf[struct{ MachineConfigPoolSelector *metav1.LabelSelector }](m, obj).MachineConfigPoolSelector
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil || selector.Empty() {
		// The MCO finds no pool for the object, and yet it blocks the render of every pool.
		reason := "its machineConfigPoolSelector is empty; name a label of the pool"
		if err != nil {
			reason = "its machineConfigPoolSelector cannot work: " + err.Error()
		}
		for i := range m.pools {
			m.block(m.pools[i].Name, id, reason)
		}
		return nil
	}
	var pools []*mcfgv1.MachineConfigPool
	for i := range m.pools {
		if selector.Matches(labels.Set(m.pools[i].Labels)) {
			pools = append(pools, &m.pools[i])
		}
	}
	if len(pools) == 0 {
		m.selectsNothing(id, written)
	}
	return pools
}

func (m *model) selectsNothing(id object.ID, selector *metav1.LabelSelector) {
	switch {
	case m.in.Assumed && m.past == nil:
		// This is reported only if the object is deleted.
		m.markUnknown(id, "selects no pool in the files. If it selects one on the cluster, or once did, "+
			"its deletion reboots that pool; give a snapshot")
	case selector == nil:
		m.warn(codeSelectsNoPool, id, "does nothing: without a machineConfigPoolSelector it selects no pool; "+
			"name a label of the pool, such as %s",
			mco.PoolLabelPrefix+mco.Worker)
	case wantsMasterAndAnother(selector):
		m.warn(codeSelectsNoPool, id, "does nothing: a pool must have all the labels of its "+
			"machineConfigPoolSelector, and these are of different pools; "+
			"for masters and workers alike, select %s", mco.BuiltInLabel)
	case m.in.Assumed:
		m.markUnknown(id,
			"selects no pool in the files. If a pool on the cluster has the labels %s, its nodes reboot; "+
				"add the MachineConfigPool to the files, or give a snapshot", metav1.FormatLabelSelector(selector))
	default:
		m.warn(codeSelectsNoPool, id, "does nothing: its machineConfigPoolSelector matches the labels of no pool; "+
			"label the pool, or fix the selector")
	}
}

// wantsMasterAndAnother reports whether a selector requires the labels of both master and another pool. No cluster
// satisfies that: a custom pool may well have the worker pool's label too, but master never has another pool's.
func wantsMasterAndAnother(selector *metav1.LabelSelector) bool {
	named := 0
	for key := range selector.MatchLabels {
		if strings.HasPrefix(key, mco.PoolLabelPrefix) {
			named++
		}
	}
	_, master := selector.MatchLabels[mco.PoolLabelPrefix+mco.Master]
	return master && named > 1
}
