package explain

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

const forceUpdate = "touch /run/machine-config-daemon-force"

// These match the errors that the MCO's daemon writes to a node's reason annotation.
var (
	driftedFile   = regexp.MustCompile(`(content|mode|could not) (?:mismatch for|stat) file:? "([^"]+)"`)
	missingConfig = regexp.MustCompile(`"(rendered-[^"]+)" not found|missing MachineConfig (rendered-[\w.-]+)`)
)

// faultCause explains the error that a node's daemon has reported.
func (q *diagnoser) faultCause(node *corev1.Node, s mco.NodeState) *Cause {
	cause := newCause(Problem, "Node"+s.State, "node %s is %s", node.Name, s.State).quoting(s.Reason)
	fault := q.fault(node, s, cause.Quote)
	if s.Failing() && node.Spec.Unschedulable && !isDraining(node) {
		cause.detail("It failed after its drain and stays cordoned, so a revert alone does not bring it back.")
	}
	return cause.because(fault, q.healthCause(node))
}

func (q *diagnoser) fault(node *corev1.Node, s mco.NodeState, reason string) *Cause {
	says := func(text string) bool { return strings.Contains(reason, text) }
	pool := q.pools[q.members.Pool[node.Name]]
	outcome, _ := q.outcome(s.Current, s.Desired)
	switch file, missing := driftedFile.FindStringSubmatch(reason), missingConfig.FindStringSubmatch(reason); {
	case says("failed to drain node") && isDraining(node):
		return q.drainCause(node, q.drainBegan(node), Problem)
	case says("failed to drain node"):
		return newCause(Waiting, "Drained",
			"the drain of node %s has ended since, and its daemon tries again within a minute", node.Name)
	case file != nil:
		return q.driftCause(node, s, file[1], file[2])
	case says("bootstrap generated MC"):
		return newCause(Problem, "InstallMismatch",
			"the config that node %s was installed with differs from what the cluster rendered", node.Name).
			remedy("Collect the evidence for Red Hat support. Editing the node's annotations is not supported",
				"oc adm must-gather")
	case missing != nil:
		return q.goneCause(node, missing[1]+missing[2])
	case says("failed to update OS"), says("expected target osImageURL"):
		return newCause(Problem, "OSUpdateFailed", "node %s could not move to its OS image", node.Name).
			remedy("See whether it reaches the registry, through any mirror and proxy, and fix that",
				daemonLog(node.Name), onNode(node.Name, "rpm-ostree status")).
			remedy("Once it does, have it try again, which reboots it", onNode(node.Name, forceUpdate))
	case says("missing expected kernel arguments"):
		return newCause(Problem, "Drift", "node %s runs without some kernel arguments of its config", node.Name).
			remedy("See which it has, and what took the others away, such as a boot into the earlier deployment",
				onNode(node.Name, "rpm-ostree kargs"), onNode(node.Name, "rpm-ostree status"))
	case says("unexpected on-disk state"):
		return newCause(Problem, Unrecognised,
			"node %s fails the check of its disk against its config, and daytwo does not recognise why", node.Name).
			remedy("Read the daemon's log", daemonLog(node.Name))
	case outcome.Refusal != nil:
		return q.blame(pool, "Unreconcilable", outcome.Refusal.Subject, outcome.Refusal.Reason)
	case s.State == mco.StateUnreconcilable:
		return newCause(Problem, "Unreconcilable",
			"node %s refuses a change that a running node cannot take", node.Name).
			remedy("Revert the change; this lists the pool's recent ones", command("daytwo history %s", poolRef(pool)))
	case says("error enabling units"):
		return q.unitCause(node, reason, outcome)
	case len(outcome.Failures) > 0:
		return q.blame(pool, "FailsOnNode", outcome.Failures[0].Subject, outcome.Failures[0].Reason)
	}
	return newCause(Problem, Unrecognised, "node %s reports an error that daytwo does not recognise", node.Name).
		remedy("Read the daemon's log", daemonLog(node.Name))
}

func (q *diagnoser) driftCause(node *corev1.Node, s mco.NodeState, sign, path string) *Cause {
	how := map[string]string{
		"content": "differs from", "mode": "has another mode than in", "could not": "is missing, though it is in",
	}[sign]
	cause := newCause(Problem, "Drift", "%s on node %s %s its config", path, node.Name, how)
	if pool := q.pools[q.members.Pool[node.Name]]; pool != nil && q.render(pool).config != nil {
		subject := mco.Subject{Kind: mco.KindFile, Name: path}
		if unit, ok := strings.CutPrefix(path, mco.UnitDir); ok && q.render(pool).config.File(path) == nil {
			unit, _, _ = strings.Cut(unit, ".d/")
			subject = mco.Subject{Kind: mco.KindUnit, Name: unit}
		}
		if origins := q.render(pool).config.Origins(subject); len(origins) > 0 {
			cause.detail("MachineConfig " + origins[len(origins)-1] +
				" sets it. Something on the node has changed it since.")
		}
	}
	return cause.
		remedy("Restore the file on the node, with no reboot. The first command shows what it should be",
			command("oc get machineconfig %s -o yaml", s.Current), command("oc debug %s", "node/"+node.Name)).
		remedy("Have the daemon write its config again, which reboots the node", onNode(node.Name, forceUpdate))
}

func (q *diagnoser) goneCause(node *corev1.Node, config string) *Cause {
	if !q.isGone(config) && q.configs[config] != nil {
		return newCause(Waiting, "ConfigBack",
			"%s is there again, and the daemon of node %s tries again within a minute", config, node.Name)
	}
	cause := newCause(Problem, "ConfigGone", "%s, which node %s needs, is gone", config, node.Name)
	if config == mco.StateOf(node).Current {
		// The daemon saves the object as its cache has it, which may be without a kind.
		const typed = `jq '. + {apiVersion: "machineconfiguration.openshift.io/v1", kind: "MachineConfig"}'`
		cause.remedy("Restore it from the node's own copy",
			onNode(node.Name, typed+" /etc/machine-config-daemon/currentconfig | oc create -f -"))
	}
	return cause.remedy("Restore it from a backup, or collect the evidence for Red Hat support", "oc adm must-gather")
}

// unitCause blames a unit only if the error names one that the update changes.
func (q *diagnoser) unitCause(node *corev1.Node, reason string, outcome mco.Outcome) *Cause {
	words := strings.FieldsFunc(reason, func(r rune) bool { return strings.ContainsRune(` /"':`, r) })
	for _, change := range outcome.Changes {
		for _, word := range words {
			if change.Kind == mco.KindUnit && strings.TrimSuffix(word, ".") == change.Name {
				return q.blame(q.pools[q.members.Pool[node.Name]], "UnitFailed", change.Subject,
					change.Name+" cannot be enabled")
			}
		}
	}
	return newCause(Problem, "UnitFailed", "node %s cannot enable a unit of its new config", node.Name).
		remedy("Correct the MachineConfig that has the unit; the daemon's log says more", daemonLog(node.Name))
}
