package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Action is what happens to a node.
type Action string

// The values of Action.
const (
	// Interrupt may cut the node's network for a moment.
	Interrupt Action = "interrupt"
	// Reload unloads a driver or kernel module under the running pods.
	Reload Action = "reload"
	// Evict evicts some of the node's pods, and Drain all of them.
	Evict Action = "evict"
	Drain Action = "drain"
	// Reboot comes after a drain, and Reset without one.
	Reboot Action = "reboot"
	Reset  Action = "reset"
	// Replace and Delete come after a drain, and PowerOff without one.
	Replace  Action = "replace"
	Delete   Action = "delete"
	PowerOff Action = "powerOff"
	Degrade  Action = "degrade"
)

// actions holds each Action's wording for one node and for several, and whether it drains.
var actions = map[Action]struct {
	one, several string
	drains       bool
}{
	Interrupt: {"may lose traffic", "may lose traffic", false},
	Reload:    {"reloads a driver", "reload a driver", false},
	Evict:     {"loses some pods", "lose some pods", false},
	Drain:     {"drains", "drain", true},
	Reboot:    {"reboots", "reboot", true},
	Reset:     {"reboots without a drain", "reboot without a drain", false},
	Replace:   {"is replaced", "are replaced", true},
	Delete:    {"is deleted", "are deleted", true},
	PowerOff:  {"goes down without a drain", "go down without a drain", false},
	Degrade:   {"degrades", "degrade", false},
}

// Effect is one thing that an operator does to nodes. Pausing a pool does not delay it.
type Effect struct {
	// Object is what causes it, and Source that object's file and line.
	Object string `json:"object"`
	Source string `json:"source,omitempty"`
	Action Action `json:"action"`
	Reach
	// Pace is how many nodes are affected at a time: "2", or "50%" if the total is not known. Empty is all at once.
	Pace string `json:"pace,omitempty"`
	// Reason names the setting that does it.
	Reason string `json:"reason"`
}

// Reach is the set of nodes that something affects.
type Reach struct {
	Nodes []string `json:"nodes"`
	// Described replaces Nodes if the names are not known. It is a plural phrase: "the nodes labelled gpu=true".
	Described string `json:"described,omitempty"`
	// AtMost is set if some of the nodes may be unaffected.
	AtMost bool `json:"atMost,omitempty"`
}

// Reaches reports whether the set may contain a node. It is false only if the set is known to be empty.
func (r Reach) Reaches() bool { return len(r.Nodes) > 0 || r.Described != "" }

// Without returns the nodes that are not among others. If the nodes are only described, the result is an upper bound.
func (r Reach) Without(others Reach) Reach {
	if r.Described == others.Described {
		r.Described = ""
	}
	r.AtMost = r.AtMost || r.Described != "" && others.Reaches()
	r.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(node string) bool {
		_, found := slices.BinarySearch(others.Nodes, node)
		return found
	})
	return r
}

// AsUpperBound returns the nodes as an upper bound.
func (r Reach) AsUpperBound() Reach {
	r.AtMost = true
	return r
}

// Select returns the nodes with some labels, as they are after the change.
func (c *Change) Select(selector labels.Selector) (r Reach) {
	if !c.knowsNodes() {
		if selector.Empty() {
			return Reach{Described: "all nodes"}
		}
		return Reach{
			Described: "the nodes labelled " + strings.TrimSuffix(strings.ReplaceAll(selector.String(), "=,", ","),
				"="),
		}
	}
	for i := range c.After.Nodes {
		if node := &c.After.Nodes[i]; selector.Matches(labels.Set(node.Labels)) {
			r.Nodes = append(r.Nodes, node.Name)
		}
	}
	slices.Sort(r.Nodes)
	return r
}

// Pace turns a maxUnavailable into an Effect.Pace for these nodes. A percentage gives at least one node.
func (r Reach) Pace(limit intstr.IntOrString, roundUp bool) string {
	n, err := intstr.GetScaledValueFromIntOrPercent(&limit, len(r.Nodes), roundUp)
	if err != nil || len(r.Nodes) == 0 {
		return limit.String()
	}
	return strconv.Itoa(min(max(n, 1), len(r.Nodes)))
}

// PoolPace returns how many of these nodes a MachineConfigPool updates at a time: one if the pool does not exist yet.
func (c *Change) PoolPace(name string, nodes Reach) string {
	for i := range c.After.MachineConfigPools {
		if pool := &c.After.MachineConfigPools[i]; pool.Name == name && pool.Spec.MaxUnavailable != nil {
			return nodes.Pace(*pool.Spec.MaxUnavailable, false)
		}
	}
	return "1"
}

// Summary returns "3 nodes drain, 1 at a time".
func (e Effect) Summary() string {
	switch n := len(e.Nodes); {
	case e.single():
		return e.withoutPace()
	case e.Pace == "" || e.Pace == strconv.Itoa(n):
		return e.withoutPace() + ", all at once"
	}
	return e.withoutPace() + ", " + e.Pace + " at a time"
}

func (r Reach) single() bool { return len(r.Nodes) == 1 && r.Described == "" }

func (e Effect) withoutPace() string {
	who, words := cmp.Or(e.Described, safetext.Count(len(e.Nodes), "node")), actions[e.Action]
	if e.AtMost && e.Described == "" {
		who = "up to " + who
	} else if e.AtMost {
		who = "some of " + who
	}
	if e.single() {
		return who + " " + words.one
	}
	return who + " " + words.several
}

// Summary sums up effects that have the same action. It leaves out the pace if their nodes or paces differ.
func Summary(effects []Effect) string {
	sum, differ := effects[0], false
	sum.Nodes = slices.Clone(sum.Nodes)
	for _, e := range effects[1:] {
		differ = differ || e.Pace != sum.Pace || e.Described != sum.Described ||
			!slices.Equal(e.Nodes, effects[0].Nodes)
		sum.Nodes, sum.AtMost = append(sum.Nodes, e.Nodes...), sum.AtMost || e.AtMost
		if e.Described != sum.Described {
			sum.Described, sum.AtMost = "their nodes", false
		}
	}
	if sum.Nodes = Sorted(sum.Nodes); differ {
		return sum.withoutPace()
	}
	return sum.Summary()
}

// MayHaveNode reports whether the node exists after the change, or might because the nodes were not read.
func (c *Change) MayHaveNode(name string) bool {
	return name != "" &&
		(!c.knowsNodes() || slices.ContainsFunc(c.After.Nodes, func(n corev1.Node) bool { return n.Name == name }))
}

func (c *Change) knowsNodes() bool { return c.WasRead(cluster.Nodes) }
