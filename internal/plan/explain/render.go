package explain

import (
	"errors"
	"regexp"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
)

var (
	refusingWebhook = regexp.MustCompile(`(?:failed calling|admission) webhook "([^"]+)"`)
	refusingPolicy  = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'`)
	blamedConfig    = regexp.MustCompile(
		`reconciliation failed between current config "[^"]+" and base config "([^"]+)": (.*)`)
)

// renderCause says why a pool gets no new target.
func (q *explainer) renderCause(pool *mcfgv1.MachineConfigPool) *Cause {
	if !isTrue(pool, mcfgv1.MachineConfigPoolRenderDegraded) {
		if pool.Spec.Configuration.Name != "" {
			return nil
		}
		return newCause(q.levelAfter(pool.CreationTimestamp.Time, stepTimeout, Working), "NotRendered",
			"pool %s has no rendered config yet", pool.Name).
			remedy("If this lasts, read the controller's log", controllerLog())
	}
	report, began := q.poolReport(pool, mcfgv1.MachineConfigPoolRenderDegraded),
		conditionOf(pool, mcfgv1.MachineConfigPoolRenderDegraded).LastTransitionTime
	return newCause(Problem, "RenderFailed", "pool %s has not rendered%s, so no change reaches it", pool.Name,
		since(began.Time)).
		quoting(report).because(q.renderFault(pool, report))
}

// renderFault finds why a render fails. It uses daytwo's model too, as the MCO seldom names the config at fault.
func (q *explainer) renderFault(pool *mcfgv1.MachineConfigPool, report string) *Cause {
	if m := refusingWebhook.FindStringSubmatch(report); m != nil {
		cause := newCause(Problem, "AdmissionRefused",
			"the webhook %s refuses the Machine Config Operator's write, or does not answer", m[1])
		if strings.HasSuffix(m[1], ".daytwo.dev") {
			return cause.remedy("Bring daytwo's operator back. The render is retried within 90 seconds",
				"daytwo status", "oc get pods -n daytwo")
		}
		return cause.remedy("Find the webhook, and fix what serves it",
			"oc get mutatingwebhookconfigurations,validatingwebhookconfigurations")
	}
	if m := refusingPolicy.FindStringSubmatch(report); m != nil {
		return newCause(Problem, "AdmissionRefused",
			"ValidatingAdmissionPolicy %s refuses the Machine Config Operator's write", m[1]).
			remedy("Read the policy, and let the controller through",
				command("oc get validatingadmissionpolicy %s -o yaml", m[1]))
	}
	next := q.render(pool)
	var invalid *mco.InvalidError
	switch {
	case errors.As(next.err, &invalid) && invalid.Config != "":
		return q.diagnose.fixConfig(newCause(Problem, "InvalidConfig", "MachineConfig %s is invalid: %s",
			invalid.Config, quote(invalid.Reason)), invalid.Config)
	case errors.As(next.err, &invalid):
		return newCause(Problem, "InvalidConfig", "the configs of pool %s do not render: %s", pool.Name,
			quote(invalid.Reason)).
			remedy("Look at what the pool selects", command("oc describe machineconfigpool %s", pool.Name))
	}
	if prev := q.load(pool.Spec.Configuration.Name); prev != nil && next.config != nil {
		if refusal := mco.Reconcilable(q.rules, prev, next.config); refusal != nil {
			return q.diagnose.blame(pool, "Unreconcilable", refusal.Subject, refusal.Reason)
		}
	}
	if m := blamedConfig.FindStringSubmatch(report); m != nil {
		return q.diagnose.fixConfig(newCause(Problem, "Unreconcilable",
			"running nodes cannot take MachineConfig %s: %s", m[1], m[2]), m[1])
	}
	return newCause(Problem, Unrecognised, "daytwo does not recognise why pool %s fails to render", pool.Name).
		remedy("Read the controller's log", controllerLog())
}

// blame returns a cause that names the most recently written MachineConfig that sets the failing subject.
func (q *diagnoser) blame(pool *mcfgv1.MachineConfigPool, code string, subject mco.Subject, reason string) *Cause {
	if pool == nil || q.render(pool).config == nil {
		return newCause(Problem, code, "%s, and daytwo cannot tell from which MachineConfig", quote(reason)).
			remedy("Revert the change; this lists the pool's recent ones", command("daytwo history %s", poolRef(pool)))
	}
	var newest string
	var written evidence.Write
	for _, name := range q.render(pool).config.Origins(subject) {
		if write := q.lastWrite("MachineConfig", q.configs[name], evidence.Content); !write.Time.Before(written.Time) {
			newest, written = name, write
		}
	}
	if newest == "" {
		return newCause(Problem, code, "%s, and no MachineConfig sets it now", quote(reason)).
			remedy("Put back the MachineConfig that was deleted or changed; this lists the pool's recent changes",
				command("daytwo history %s", poolRef(pool)))
	}
	return q.fixConfig(newCause(Problem, code, "in MachineConfig %s, %s", newest, quote(reason)), newest)
}

func poolRef(pool *mcfgv1.MachineConfigPool) string {
	if pool == nil {
		return KindPool + "/NAME"
	}
	return Ref{KindPool, pool.Name}.String()
}

// fixConfig says who applied a MachineConfig, and how to correct it. It does not suggest deleting it, which would
// remove everything else in it from the nodes.
func (q *diagnoser) fixConfig(cause *Cause, name string) *Cause {
	config := q.configs[name]
	if config == nil {
		return cause.remedy("Correct it, or revert its last change", command("oc edit machineconfig %s", name))
	}
	if owner := q.generatorOf(config); owner != nil {
		return cause.detail("It is "+q.origin(owner.GetKind(), owner, name, q.Now).Text+".").
			remedy("Correct the "+owner.GetKind()+", or revert its last change"+q.gitHint(owner.GetKind(), owner),
				command("oc edit %s %s", strings.ToLower(owner.GetKind()), owner.GetName()))
	}
	if applied := q.applied("MachineConfig", config, &Origin{}, q.Now); applied != "" {
		cause.detail("It was " + applied + ".")
	}
	return cause.remedy("Correct it, or revert its last change"+q.gitHint("MachineConfig", config),
		command("oc edit machineconfig %s", name))
}
