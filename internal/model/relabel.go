package model

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// The labels that give nodes their roles.
const (
	RolePrefix  = "node-role.kubernetes.io/"
	MasterLabel = RolePrefix + "master"
	WorkerLabel = RolePrefix + "worker"
)

// Node is a node before and after the change.
type Node struct {
	Was, Is *corev1.Node
	// Relabel is nil unless the node's labels change. Its Source is the file that causes that, of whatever kind.
	Relabel *Edit
}

// NodesThatStay returns the nodes that the cluster has both before and after the change, if its nodes are known.
func (c *Change) NodesThatStay() (nodes []Node, known bool) {
	if !c.knowsNodes() {
		return nil, false
	}
	before := object.ByName(c.Before.Nodes)
	for i := range c.After.Nodes {
		node := Node{Was: before[c.After.Nodes[i].Name], Is: &c.After.Nodes[i]}
		if node.Was == nil {
			continue
		}
		if !maps.Equal(node.Was.Labels, node.Is.Labels) {
			node.Relabel = &Edit{ID: cluster.Nodes.ID("", node.Is.Name), Source: c.Earlier.Relabelled[node.Is.Name]}
		}
		nodes = append(nodes, node)
	}
	return nodes, true
}

// Relabels returns the nodes that exist before and after the change, and whose labels change.
func (c *Change) Relabels() []Node {
	if len(c.Earlier.Relabelled) == 0 {
		return nil
	}
	nodes, _ := c.NodesThatStay()
	return slices.DeleteFunc(nodes, func(n Node) bool { return n.Relabel == nil })
}

// Reach returns a Reach of just this node.
func (n Node) Reach() Reach { return Reach{Nodes: []string{n.Is.Name}} }

// Moves reports whether the node stops or starts matching when the selector changes from was to is. Nil selects none.
func (n Node) Moves(was, is labels.Selector) (leaves, joins bool) {
	before, after := was != nil && was.Matches(labels.Set(n.Was.Labels)), is != nil &&
		is.Matches(labels.Set(n.Is.Labels))
	return before && !after, after && !before
}

// ChangedLabels returns the keys that the node gains, loses or has another value for, in order.
func (n Node) ChangedLabels() []string {
	return slices.DeleteFunc(Sorted(slices.AppendSeq(slices.Collect(maps.Keys(n.Was.Labels)), maps.Keys(n.Is.Labels))),
		func(key string) bool {
			was, had := n.Was.Labels[key]
			is, has := n.Is.Labels[key]
			return was == is && had == has
		})
}

// Moved returns the nodes that stop and that start matching, because the selector or their labels change. A nil
// selector matches no node.
func (c *Change) Moved(was, is labels.Selector) (left, joined Reach) {
	nodes, known := c.NodesThatStay()
	if !known {
		return c.describeDifference(was, is), c.describeDifference(is, was)
	}
	for _, node := range nodes {
		if leaves, joins := node.Moves(was, is); leaves {
			left.Nodes = append(left.Nodes, node.Is.Name)
		} else if joins {
			joined.Nodes = append(joined.Nodes, node.Is.Name)
		}
	}
	slices.Sort(left.Nodes)
	slices.Sort(joined.Nodes)
	return left, joined
}

// describeDifference describes the nodes that match selector but not other. There are none if selector has all of
// other's requirements.
func (c *Change) describeDifference(selector, other labels.Selector) Reach {
	if selector == nil {
		return Reach{}
	} else if other == nil {
		return c.Select(selector)
	}
	met, _ := selector.Requirements()
	asked, _ := other.Requirements()
	if !slices.ContainsFunc(asked, func(r labels.Requirement) bool { return !slices.ContainsFunc(met, r.Equal) }) {
		return Reach{}
	}
	return c.Select(selector).AsUpperBound()
}

// nodeSelectingKinds holds the kinds whose operators act on a node as soon as it starts or stops matching a selector.
// The value is a label that the kind selects by implicitly.
var nodeSelectingKinds = map[string]string{
	"SriovNetworkNodePolicy": WorkerLabel, "SriovNetworkPoolConfig": "", "SriovOperatorConfig": "",
	"NodeNetworkConfigurationPolicy": "",
	"NMState":                        "", "Module": "", "NVIDIADriver": "",
	"NicClusterPolicy": "feature.node.kubernetes.io/pci-15b3.present",
	"KataConfig":       "feature.node.kubernetes.io/runtime.kata",
}

// MaySelect names the operators' objects that mention a label, or, given a prefix that ends in a slash, any label with
// that prefix. It is for cases where it is not known which nodes have the label.
func MaySelect(state *cluster.State, label string) (names []string) {
	quoted := strings.Replace(`"`+label+`"`, `/"`, "/", 1)
	for i := range state.Objects {
		obj := &state.Objects[i]
		implied, selects := nodeSelectingKinds[obj.GetKind()]
		if !selects {
			continue
		}
		// It came from JSON, so it encodes.
		spec, _ := json.Marshal(obj.Object["spec"])
		if strings.Contains(string(spec), quoted) || label == implied {
			names = append(names, object.IDOf(obj).String())
		}
	}
	return Sorted(names)
}

// MarkRelabelledUnknown lists label changes as unknown if a kind whose objects select nodes could not be read.
func (r *Result) MarkRelabelledUnknown(c *Change, kinds ...cluster.Kind) {
	for _, kind := range kinds {
		if why := c.Before.WhyUnread(kind); why != "" && len(c.Earlier.Relabelled) > 0 {
			r.MarkUnknown("", "whether a %s selects the relabelled nodes: %s", kind.GVK.Kind, why)
		}
	}
}
