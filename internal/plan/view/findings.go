package view

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// MaxFindings is how many findings are reported, the worst first. GitHub's code scanning shows no more.
const MaxFindings = 5000

// Level is how much a finding matters.
type Level int

// The levels. Only a finding that fails the check is an error, as a forge may fail a check of its own on any error.
const (
	LevelNote Level = iota
	LevelWarning
	LevelError
)

// Finding is one annotation on a line of a file in the repository.
type Finding struct {
	// Rule is one of rules, or "warning/" and a warning's code.
	Rule  string
	Level Level
	// Path starts at the repository's root, and Line at 1.
	Path    string
	Line    int
	Message string
	// Fingerprint stays the same when lines move, counts change, or clusters are added or removed.
	Fingerprint string
}

const (
	ruleUpdate     = "update"
	ruleMachines   = "machines"
	ruleMove       = "pool-move"
	ruleRefused    = "refused"
	ruleNotPlanned = "not-planned"
	ruleWarning    = "warning/"
)

var rules = map[string]string{
	string(plan.Reboot):  "Nodes reboot",
	string(plan.Drain):   "Nodes are drained",
	string(plan.Degrade): "A pool degrades or is blocked",
	string(plan.Delete):  "Machines or Nodes are deleted",
	string(plan.Unknown): "The effect on nodes is unknown",
	ruleUpdate:           "Nodes change without disruption",
	ruleMachines:         "Machines are created or outdated",
	ruleMove:             "Nodes move to another pool",
	ruleRefused:          "The cluster refuses an object",
	ruleNotPlanned:       "The plan could not be made",
}

func (f Finding) title() string {
	return cmp.Or(rules[f.Rule], "Warning: "+strings.TrimPrefix(f.Rule, ruleWarning))
}

// FindingOptions tells Findings about the repository and its check.
type FindingOptions struct {
	// Locate maps a file name from a plan, which may be "", to the path to annotate, relative to the repository's root.
	// exact is false if that is another file or another version of it, so that line numbers do not apply.
	Locate func(file string) (path string, exact bool)
	FailOn []plan.Disruption
}

// remark is a finding of one cluster, before it is located.
type remark struct {
	rule, source, text string
	// subject identifies the finding across runs. pool names the pool that it concerns, if any.
	subject, pool string
	effects       []plan.Disruption
	mild          bool
}

// Findings returns each cause, warning, refusal and unknown once, with the clusters that have it.
func Findings(members []plan.Member, options FindingOptions) []Finding {
	type key struct{ rule, source, text string }
	type merged struct {
		remark
		level           Level
		pools, clusters []string
	}
	var order []*merged
	byKey := map[key]*merged{}
	for _, m := range members {
		for _, r := range remarksOfMember(m) {
			k := key{r.rule, r.source, r.text}
			if byKey[k] == nil {
				byKey[k] = &merged{remark: r}
				order = append(order, byKey[k])
			}
			all := byKey[k]
			all.level, all.pools, all.clusters =
				max(all.level, r.level(options.FailOn)), append(all.pools, r.pool), append(all.clusters, m.Name)
		}
	}
	findings := make([]Finding, len(order))
	repeats := map[string]int{}
	for i, r := range order {
		f := Finding{
			Rule: r.rule, Level: r.level, Line: 1,
			Message: safetext.Truncate(r.text, 2000) + places(r.pools, r.clusters),
		}
		file, line := splitSource(r.source)
		var exact bool
		if f.Path, exact = options.Locate(file); exact {
			f.Line = max(line, 1)
		} else if r.source != "" {
			f.Message = r.source + ": " + f.Message
		}
		f.Message = safetext.Line(f.Message)
		identity := strings.Join([]string{f.Rule, f.Path, r.subject}, "\x00")
		f.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, identity, "\x00", repeats[identity])))
		repeats[identity]++
		findings[i] = f
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Level, a.Level), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line))
	})
	return limited(findings, MaxFindings)
}

func (r remark) level(failOn []plan.Disruption) Level {
	switch {
	case r.rule == ruleNotPlanned,
		slices.ContainsFunc(r.effects, func(d plan.Disruption) bool { return slices.Contains(failOn, d) }):
		return LevelError
	case r.mild:
		return LevelNote
	}
	return LevelWarning
}

// places returns " (pool worker; clusters east and west)", or "".
func places(pools, clusters []string) string {
	var parts []string
	for i, names := range [][]string{pools, clusters} {
		names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool {
			return name == ""
		})
		if noun := []string{"pool", "cluster"}[i]; len(names) > 0 {
			parts = append(parts, safetext.Plural(len(names), noun, noun+"s")+" "+safetext.List(names, model.MaxListed))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, "; ") + ")"
}

var (
	lineSuffix = regexp.MustCompile(`^(.+):(\d{1,9})$`)
	// faultAt splits an error into its file and line, and its cause.
	faultAt = regexp.MustCompile(`^(?:the base: )?(\S[^:]*(?::[^\s:][^:]*)*?:\d+|[^\s:]+\.(?:ya?ml|json)): (.+)$`)
	// volatile matches the parts of a message that can change for the same finding: counts and line numbers.
	volatile = regexp.MustCompile(`(^|[ :])\d+\b`)
)

func splitSource(source string) (file string, line int) {
	parts := lineSuffix.FindStringSubmatch(source)
	if parts == nil {
		return source, 0
	}
	line, _ = strconv.Atoi(parts[2]) // It has only digits, and few.
	return parts[1], line
}

func remarksOfMember(m plan.Member) []remark {
	if m.Plan == nil {
		var found []remark
		for _, line := range safetext.Lines(m.Error) {
			if parts := faultAt.FindStringSubmatch(line); parts != nil {
				found = append(found, noteRemark(ruleNotPlanned, plan.Note{Source: parts[1], Message: parts[2]}))
			} else if len(found) == 0 {
				found = append(found, noteRemark(ruleNotPlanned, plan.Note{Message: line}))
			} else {
				found[len(found)-1].text += " " + line
			}
		}
		return found
	}
	found := remarksOfPlan(*m.Plan)
	if m.Plan.Pending != nil {
		for _, r := range remarksOfPlan(onlyPending(*m.Plan)) {
			// Gates ignore the pending plan, so its findings have no effects.
			r.text, r.subject, r.effects = capitalized(m.Plan.Pending.Condition)+": "+r.text, "pending "+r.subject, nil
			found = append(found, r)
		}
	}
	return found
}

func noteRemark(rule string, note plan.Note, effects ...plan.Disruption) remark {
	return remark{
		rule: rule, source: note.Source, text: note.Message, subject: volatile.ReplaceAllString(note.Message, "$1"),
		effects: effects,
	}
}

func remarksOfPlan(p plan.Plan) []remark {
	var found []remark
	for _, pool := range p.AffectedPools() {
		found = append(found, remarksOfPool(pool, len(pool.Nodes) > 0 || p.Cluster.Assumed)...)
	}
	for _, set := range p.MachineSets {
		r := remark{rule: ruleMachines, source: set.Source, subject: set.Name, mild: set.Delete == 0}
		if set.Delete > 0 {
			r.rule, r.effects = string(plan.Delete), []plan.Disruption{plan.Delete}
		}
		if set.Drains() {
			r.effects = append(r.effects, plan.Drain)
		}
		set.Source = ""
		r.text = setLine(set)
		found = append(found, r)
	}
	for _, effect := range p.Operators {
		kinds, source := plan.DisruptionsOf(effect.Action), effect.Source
		effect.Source = ""
		found = append(found, remark{
			rule: string(kinds[0]), source: source, text: effectLine(effect), subject: effect.Object, effects: kinds,
		})
	}
	for _, note := range p.Warnings {
		switch note.Code {
		case "Refused":
			found = append(found, noteRemark(ruleRefused, note, plan.Degrade))
		case "Invalid", "Unreconcilable", "WillDegrade":
			found = append(found, noteRemark(string(plan.Degrade), note, plan.Degrade))
		case "NodeDeleted":
			found = append(found, noteRemark(string(plan.Delete), note, plan.Delete))
		case "NoExecute":
			found = append(found, noteRemark(string(plan.Drain), note, plan.Drain))
		default:
			found = append(found, noteRemark(ruleWarning+note.Code, note, plan.DisruptionsOf(note.Action)...))
		}
	}
	for _, note := range p.Unknown {
		found = append(found, noteRemark(string(plan.Unknown), note, plan.Unknown))
	}
	return found
}

func remarksOfPool(pool plan.Pool, reachesNodes bool) []remark {
	var found []remark
	for _, cause := range pool.Causes {
		r := remark{rule: ruleUpdate, pool: pool.Name, mild: true}
		switch {
		case !reachesNodes:
		case pool.Reboot && slices.Contains(cause.Actions, mco.Reboot):
			r.rule, r.effects, r.mild = string(plan.Reboot), []plan.Disruption{plan.Reboot, plan.Drain}, false
		case pool.Drain &&
			(slices.Contains(cause.Actions, mco.Drain) || !pool.Reboot && slices.Contains(cause.Actions, mco.Special)):
			r.rule, r.effects, r.mild = string(plan.Drain), []plan.Disruption{plan.Drain}, false
		}
		origins := cause.From
		if len(origins) == 0 {
			origins = []string{""}
		}
		for _, origin := range origins {
			// It reads "MachineConfig 50-time (time.yaml:1)", or has words in place of a file.
			name, source, _ := strings.Cut(strings.TrimSuffix(origin, ")"), " (")
			if source == "already on the cluster" {
				name, source = origin, ""
			}
			r.source, r.subject, r.text =
				source, name+" "+cause.Name, strings.TrimPrefix(name+": ", ": ")+causeLine(cause)
			found = append(found, r)
		}
	}
	for _, move := range pool.Moves {
		source := move.Source
		move.Source = ""
		found = append(found, remark{
			rule: ruleMove, source: source, pool: pool.Name, subject: move.From + " " + pool.Name, text: moveLine(move),
		})
	}
	return found
}
