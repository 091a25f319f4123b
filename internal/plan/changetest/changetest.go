// Package changetest plans tables of changes to other operators' objects, for the tests of their models.
package changetest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

// Verdicts that many cases have.
const (
	Quiet   = "No node is affected"
	Unknown = "1 item of unknown effect"
	Refused = "1 object refused by the cluster"
)

// Case is a change to a cluster of master-0 and worker-0 to worker-2, which has the objects of Base and of Others.
type Case struct {
	Base, Files, Others string
	// Live, if set, is what the cluster has in place of Base.
	Live  string
	Setup func(*cluster.State)
	// Version is the release, if it matters. NoBase plans the files by themselves.
	Version string
	NoBase  bool
	// Want is the verdict with the cluster and with its snapshot, and Bare the one from files alone. Either may be left
	// out.
	Want, Bare string
	// Nodes, if set, lists all the nodes that operators affect. Says is a text that one of the plans must contain.
	Nodes, Says string
	// Secret is a text in the objects that must appear in neither the snapshot nor a plan.
	Secret string
}

// Run runs each case as a subtest.
func Run(t *testing.T, cases map[string]Case) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, c.run)
	}
}

// RunBoth is Run for cases whose Bare, if it is left out, is the same as Want.
func RunBoth(t *testing.T, cases map[string]Case) {
	t.Helper()
	for name, c := range cases {
		c.Bare = cmp.Or(c.Bare, c.Want)
		t.Run(name, c.run)
	}
}

func (c Case) run(t *testing.T) {
	var said []byte
	check := func(how string, state *cluster.State, want string) plan.Plan {
		in := plan.Input{
			State: state, HasBase: !c.NoBase, Base: plantest.Objects(t, "base.yaml", c.Base),
			Objects: plantest.Objects(t, "files.yaml", c.Files), Now: plantest.Now,
		}
		if c.Version != "" {
			in.Version = mctest.Version(c.Version)
		}
		p := plan.Make(in)
		if strings.TrimSuffix(p.Verdict, "; deletions were not checked") != want {
			t.Errorf("%s: got %q, want %q\neffects: %v\nwarnings: %v\nunknown: %v", how, p.Verdict, want, p.Operators,
				p.Warnings, p.Unknown)
		}
		text, err := json.Marshal(p)
		must(t, err)
		said = append(said, text...)
		return p
	}
	if c.Want+c.Bare == "" {
		t.Fatal("the case expects no verdict")
	}
	if c.Bare != "" {
		check("from files alone", nil, c.Bare)
	}
	if c.Want != "" {
		state := c.state(t)
		var nodes []string
		for _, effect := range check("with the cluster", state, c.Want).Operators {
			nodes = append(nodes, effect.Nodes...)
		}
		if got := strings.Join(model.Sorted(nodes), " "); c.Nodes != "" && got != c.Nodes {
			t.Errorf("got the nodes %q, want %q", got, c.Nodes)
		}
		var saved bytes.Buffer
		must(t, cluster.NewSnapshot(plan.Redact(state, []byte("seed")), plantest.Now).Write(&saved))
		if c.Secret != "" && strings.Contains(saved.String(), c.Secret) {
			t.Errorf("the snapshot holds %q", c.Secret)
		}
		snapshot, err := cluster.ParseSnapshot(saved.Bytes())
		must(t, err)
		check("with a snapshot", snapshot.State, c.Want)
	}
	if !bytes.Contains(said, []byte(c.Says)) || c.Secret != "" && bytes.Contains(said, []byte(c.Secret)) {
		t.Errorf("want %q and no %q in %s", c.Says, c.Secret, said)
	}
}

func (c Case) state(t *testing.T) *cluster.State {
	live := cmp.Or(c.Live, c.Base) + c.Others
	state, objects :=
		plantest.Cluster{Version: c.Version, Objects: live}.State(t), plantest.Objects(t, "live.yaml", live)
	state.Generators = slices.DeleteFunc(state.Generators, func(obj unstructured.Unstructured) bool {
		return !generators.Handles(&obj)
	})
	for _, kind := range slices.DeleteFunc(plan.Kinds(), func(k cluster.Kind) bool {
		return k.Place != cluster.InObjects
	}) {
		state.Listed = append(state.Listed, kind.String())
		for _, obj := range objects {
			if kind.Includes(obj.ID()) {
				kind.Trim(obj.Unstructured)
				state.Objects = append(state.Objects, *obj.Unstructured)
			}
		}
	}
	if c.Setup != nil {
		c.Setup(state)
	}
	return state
}

// WithStatus gives a plantest.Document a status, which is the inside of a YAML flow mapping.
func WithStatus(document, status string) string {
	return strings.TrimSuffix(document, "}\n---\n") + ", status: {" + status + "}}\n---\n"
}

// Labelled returns the document that gives a node a label, as "gpu: a100".
func Labelled(node, label string) string {
	return plantest.Document("v1", "Node", node+", labels: {"+label+"}", "")
}

// Labels returns a Setup that adds labels to nodes, by name.
func Labels(labels map[string]map[string]string) func(*cluster.State) {
	return func(state *cluster.State) {
		for _, node := range state.Nodes {
			maps.Copy(node.Labels, labels[node.Name])
		}
	}
}

// Compact is a Setup that leaves a single master, which is also the worker.
func Compact(state *cluster.State) {
	state.Nodes = state.Nodes[:1]
	state.Nodes[0].Labels["node-role.kubernetes.io/worker"] = ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
