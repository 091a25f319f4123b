package doctor

import (
	"context"
	"slices"
	"strings"

	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/cli/status"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/operator/version"
)

const seeStatus = "daytwo status says why"

// fixedStates are the states whose messages come from package status, and so are safe to print. Other messages quote
// the operator.
var fixedStates = []string{"NotRunning", "NotInstalled", "Off", string(v1alpha1.FeatureWaitingForAPIs)}

// operator turns the status items of the operator and its features into findings.
func (e *checker) operator(ctx context.Context) []Finding {
	report, err := status.Operator(ctx, e.client)
	if err != nil {
		return []Finding{failed("its status", err)}
	}
	var findings []Finding
	for _, item := range report.Items {
		subject := "the operator"
		if item.Kind == "Feature" {
			subject = "the feature " + item.Name
		}
		switch {
		case item.Level == status.OK:
			findings = append(findings, ok("%s", item.Message))
		case item.State == status.ReadFailed:
			findings = append(findings, notChecked("the API server fails a read").remedy(seeStatus))
		case slices.Contains(fixedStates, item.State):
			// The remedy for a team's Git sync names the team's namespace.
			if item.Namespace != "" {
				item.Remedy = "daytwo status says where, and what to do"
			}
			findings = append(findings, problem("%s is %s: %s", subject, item.State, item.Message).remedy(item.Remedy))
		case item.Level == status.Problem:
			findings = append(findings, problem("%s is %s", subject, item.State).remedy(seeStatus))
		default:
			findings = append(findings, warning("%s is %s", subject, item.State).remedy(seeStatus))
		}
	}
	if running := e.status().Version; running != "" && running != version.String() {
		findings = append(findings,
			warning("the operator is of release %s, and this CLI of %s, so their plans can differ", running,
				version.String()).
				remedy("use the CLI of the operator's release"))
	}
	switch {
	case len(report.Unread) > 0:
		findings = append(findings,
			notChecked("the account may not read %s", strings.Join(report.Unread, ", ")).remedy(asAdministrator))
	case len(findings) == 0:
		findings = append(findings,
			ok("not installed for the cluster, and nothing waits for it; plan and explain work without it"))
	}
	return findings
}

// predecessors runs each feature's check for the tool that it replaces, as the operator does.
func (e *checker) predecessors(ctx context.Context) []Finding {
	var findings []Finding
	var steps, free []string
	for _, f := range e.features {
		if f.Predecessor == nil {
			continue
		}
		switch step, err := f.Predecessor(ctx, e.client, feature.Env{
			Namespace: e.Namespace, Clock: clock.RealClock{},
		}); {
		case err != nil:
			findings = append(findings, failed("that of "+f.Name, err))
		case step == "":
			free = append(free, f.Name)
		case !slices.Contains(steps, step):
			steps = append(steps, step)
			findings = append(findings,
				warning("the feature %s stands by while the tool that it replaces runs", f.Name).remedy(step))
		}
	}
	if policy := e.status().NodeDisruptionPolicy; policy != nil && policy.State == v1alpha1.PolicyStandingBy {
		findings = append(findings,
			warning("the feature disruptionpolicy stands by while a ManagedResource composes the policy").
				remedy("daytwo status has the OperatorConfig that takes its place"))
	}
	if len(free) > 0 {
		findings = append(findings, ok("none runs for %s", strings.Join(free, ", ")))
	}
	return findings
}
