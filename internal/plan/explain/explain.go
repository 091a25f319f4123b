// Package explain says why a pool, a node or a set of Machines is in the state that it is in, and retraces a pool's
// rollouts. Its functions are pure. It quotes errors that it does not recognise, and says so when evidence is missing.
package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Input is a cluster at one moment. Nothing in it is modified.
type Input struct {
	State *cluster.State
	// Evidence is nil for a snapshot that has none.
	Evidence *evidence.Evidence
	// Now is when the cluster was read.
	Now time.Time
	// Saved is set for a snapshot or a must-gather, and Gathered too for the latter.
	Saved, Gathered bool
	// ShowSecrets turns the masking of diffs off.
	ShowSecrets bool
}

// Basis says what a report was made from.
type Basis struct {
	Cluster string `json:"cluster,omitempty"`
	// TakenAt is set for a snapshot or a directory.
	TakenAt time.Time `json:"takenAt,omitzero"`
	// Gaps says what could not be read.
	Gaps []string `json:"gaps"`
}

// Report is the answer to one question.
type Report struct {
	// Verdict is the whole report in one line.
	Verdict string `json:"verdict"`
	Basis
	// Explanations come most urgent first.
	Explanations []Explanation `json:"explanations"`
}

// Explanation is the state of one object.
type Explanation struct {
	// Object is such as pool/worker.
	Object string `json:"object"`
	Level  Level  `json:"level"`
	// Summary is the state and its deepest cause, in one line.
	Summary string  `json:"summary"`
	Causes  []Cause `json:"causes"`
	// TimeLeft is set for a pool that is updating, as in "about 20 min left".
	TimeLeft string `json:"timeLeft,omitempty"`
	// Rollouts holds the running or pending rollout, and for a node the rollout that last rebooted it.
	Rollouts []Rollout `json:"rollouts,omitempty"`
	Notes    []string  `json:"notes,omitempty"`
}

// Cause is one link in a chain of causes. The last link is something that a person can change.
type Cause struct {
	// Code names its kind, for scripts. docs/reference/explanations.md lists them.
	Code string `json:"code"`
	// Level is the most urgent level of this cause and of all below it.
	Level Level `json:"level"`
	// Text can be read without the links before it.
	Text    string   `json:"text"`
	Details []string `json:"details,omitempty"`
	// Quote is what a controller has reported, masked.
	Quote    string   `json:"quote,omitempty"`
	Causes   []Cause  `json:"causes,omitempty"`
	Remedies []Remedy `json:"remedies,omitempty"`
}

// Unrecognised is the code of a cause that can only be quoted.
const Unrecognised = "Unrecognised"

// Remedy is one thing to do. A cause's remedies are alternatives, the safest first.
type Remedy struct {
	Text string `json:"text"`
	// Commands are for a POSIX shell.
	Commands []string `json:"commands,omitempty"`
}

// The kinds that can be explained.
const (
	KindPool       = "pool"
	KindNode       = "node"
	KindMachine    = "machine"
	KindMachineSet = "machineset"
	KindWorkerPool = "workerpool"
)

// Ref names an object. The zero Ref selects every unhealthy object.
type Ref struct{ Kind, Name string }

// String returns such as pool/worker.
func (r Ref) String() string { return r.Kind + "/" + r.Name }

// ParseRef reads KIND/NAME, with the kind as oc takes or prints it.
func ParseRef(text string) (Ref, error) {
	kinds := map[string]string{
		KindPool: KindPool, "mcp": KindPool, "machineconfigpool": KindPool, KindNode: KindNode, "no": KindNode,
		KindMachine: KindMachine, KindMachineSet: KindMachineSet, KindWorkerPool: KindWorkerPool, "wp": KindWorkerPool,
	}
	word, name, _ := strings.Cut(text, "/")
	word, _, _ = strings.Cut(strings.ToLower(word), ".")
	if kind := kinds[strings.TrimSuffix(word, "s")]; kind != "" && name != "" {
		return Ref{kind, name}, nil
	}
	return Ref{},
		fmt.Errorf("%q names no object; write pool/NAME, node/NAME, machineset/NAME, machine/NAME or workerpool/NAME",
			text)
}

// explainer explains pools and sets of Machines, from the problems of their members and from their past.
type explainer struct {
	*index
	diagnose *diagnoser
	past     *historyBuilder
}

func newExplainer(in Input) *explainer {
	x := newIndex(in)
	return &explainer{index: x, diagnose: &diagnoser{index: x}, past: &historyBuilder{x}}
}

// Explain explains one object, or every unhealthy one if ref is zero. It fails if the object is not found.
func Explain(in Input, ref Ref) (Report, error) {
	q := newExplainer(in)
	report := Report{Basis: q.basis()}
	if ref != (Ref{}) {
		one, err := q.explain(ref)
		report.Verdict, report.Explanations = one.Summary, []Explanation{one}
		return report, err
	}
	report.Explanations = q.unhealthy()
	slices.SortStableFunc(report.Explanations, func(a, b Explanation) int { return a.Level.Compare(b.Level) })
	report.Verdict = q.verdict(report.Explanations)
	return report, nil
}

func (q *explainer) explain(ref Ref) (Explanation, error) {
	switch ref.Kind {
	case KindPool:
		return explainNamed(q, ref, "MachineConfigPool", q.pools, q.explainPool)
	case KindNode:
		return explainNamed(q, ref, "Node", q.nodes, q.explainNode)
	case KindMachine:
		return explainNamed(q, ref, "Machine", object.ByName(q.State.Machines), q.explainMachine)
	case KindMachineSet:
		return explainNamed(q, ref, "MachineSet", object.ByName(q.State.MachineSets), q.explainSet)
	}
	return explainNamed(q, ref, "WorkerPool", object.ByName(q.State.WorkerPools), q.explainWorkerPool)
}

func explainNamed[T any](
	q *explainer, ref Ref, kind string, all map[string]*T, explain func(*T) Explanation,
) (Explanation, error) {
	obj, err := find(q.index, kind, ref.Name, all)
	if err != nil {
		return Explanation{}, err
	}
	return explain(obj), nil
}

// unhealthy explains each unhealthy object once: a pool covers its nodes, a WorkerPool its sets, a set its Machines.
func (q *explainer) unhealthy() []Explanation {
	found := []Explanation{}
	add := func(e Explanation) {
		if e.Level != OK || len(e.Causes) > 0 {
			found = append(found, e)
		}
	}
	for _, pool := range inOrder(q.pools) {
		add(q.explainPoolWith(pool, nil))
	}
	for _, node := range inOrder(q.nodes) {
		if q.members.Pool[node.Name] == "" && q.diagnose.nodeCause(node) != nil {
			add(q.explainNode(node))
		}
	}
	q.diagnose.machinesOnly = true
	pools := object.ByName(q.State.WorkerPools)
	for _, pool := range inOrder(pools) {
		add(q.explainWorkerPool(pool))
	}
	for _, set := range inOrder(object.ByName(q.State.MachineSets)) {
		if pools[workerPoolOf(set)] == nil {
			add(q.explainSet(set))
		}
	}
	for _, machine := range inOrder(object.ByName(q.State.Machines)) {
		if setOf(machine) == "" {
			add(q.explainMachine(machine))
		}
	}
	return found
}

func (q *explainer) verdict(found []Explanation) string {
	counts := map[Level]int{}
	for _, e := range found {
		counts[e.Level]++
	}
	switch tally := Tally(counts); {
	case tally != "":
		return tally
	case !q.wasRead("MachineConfigPool", "Node", "MachineSet", "Machine"):
		return "Nothing is wrong in what could be read, but that is not all"
	}
	return "All is well: " + safetext.List([]string{
		safetext.Count(len(q.pools), "pool"), safetext.Count(len(q.nodes), "node"),
		safetext.Count(len(q.State.MachineSets), "MachineSet"),
	}, listed)
}

// newExplanation sums an object up. State completes "pool/worker ...", and the deepest cause follows it.
func newExplanation(ref Ref, level Level, state string, causes []Cause) Explanation {
	e := Explanation{
		Object: ref.String(), Level: level, Summary: ref.String() + " " + state, Causes: append([]Cause{}, causes...),
	}
	if len(causes) > 0 && causes[0].Level.Compare(Working) < 0 {
		e.Summary += ": " + causes[0].Root().Text
	}
	return e
}

// Root returns the last link of the most urgent chain.
func (c Cause) Root() Cause {
	for len(c.Causes) > 0 {
		c = c.Causes[0]
	}
	return c
}

func newCause(level Level, code, format string, args ...any) *Cause {
	return &Cause{Code: code, Level: level, Text: fmt.Sprintf(format, args...)}
}

// because sets the causes of c, skipping nil ones, and raises its level to the most urgent of them.
func (c *Cause) because(causes ...*Cause) *Cause {
	c.Causes = ranked(causes...)
	c.Level = worst(c.Level, c.Causes)
	return c
}

func (c *Cause) quoting(message string) *Cause {
	c.Quote = quote(message)
	return c
}

func (c *Cause) detail(lines ...string) *Cause {
	c.Details = append(c.Details, slices.DeleteFunc(lines, func(line string) bool { return line == "" })...)
	return c
}

func (c *Cause) remedy(text string, commands ...string) *Cause {
	c.Remedies = append(c.Remedies, Remedy{text, commands})
	return c
}

// maxCauses limits how many causes are listed at one level of a chain.
const maxCauses = 10

// ranked sorts causes, the most urgent first, and replaces those past the limit with a count.
func ranked(causes ...*Cause) []Cause {
	var all []Cause
	for _, c := range causes {
		if c != nil {
			all = append(all, *c)
		}
	}
	slices.SortStableFunc(all, func(a, b Cause) int { return a.Level.Compare(b.Level) })
	if len(all) > maxCauses+1 {
		all = append(all[:maxCauses],
			*newCause(all[maxCauses].Level, "More", "and %d more, none of them more urgent", len(all)-maxCauses))
	}
	return all
}

// worst returns the more urgent of a level and that of some ranked causes.
func worst(level Level, causes []Cause) Level {
	if len(causes) > 0 && causes[0].Level.Compare(level) < 0 {
		return causes[0].Level
	}
	return level
}
