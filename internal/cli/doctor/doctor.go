// Package doctor checks a live cluster for `daytwo doctor`, and changes nothing in it.
//
// A report is meant to be shared outside the organization. So findings are built from counts and fixed text, and never
// quote an error or a status, which can contain addresses, users and node names.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/kube/scheme"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/operator"
	"github.com/daytwo-dev/daytwo/internal/operator/version"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// operatorName is the name of the operator's Deployment and service account, in every install.
const operatorName = "daytwo"

// Options are the user's choices.
type Options struct {
	// Namespace is the operator's namespace, used if its status names none.
	Namespace string
	// ShowNames has the report name the user's own pools, files and units.
	ShowNames bool
}

// checker is one run of the checks.
type checker struct {
	Options
	// client makes a dry run of every write.
	client   client.Client
	warnings *warnings
	// kubernetes is the API server's version.
	kubernetes string
	// state is what a plan would read, at readAt. It is incomplete if readErr is set.
	state   *cluster.State
	readAt  time.Time
	readErr error
	// features are configured with the arguments of the operator's Deployment. flags has the same values by name.
	features []feature.Feature
	flags    *pflag.FlagSet
}

var checks = []struct {
	name string
	run  func(*checker, context.Context) []Finding
}{
	{"release", (*checker).release},
	{"platform", (*checker).platform},
	{"operator", (*checker).operator},
	{"your permissions", (*checker).userPermissions},
	{"operator's permissions", (*checker).operatorPermissions},
	{"webhooks", (*checker).webhooks},
	{"predecessors", (*checker).predecessors},
	{"renders", (*checker).renders},
}

// Examine runs every check. It fails only if the cluster cannot be reached at all.
func Examine(ctx context.Context, config *rest.Config, options Options) (Report, error) {
	e := &checker{Options: options, warnings: &warnings{}, features: operator.Features()}
	if err := e.connect(ctx, config); err != nil {
		return Report{}, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	e.readAt = time.Now()
	e.state, e.readErr = kube.ReadCluster(ctx, e.client, clock.RealClock{}, plan.Kinds())
	e.Namespace = cmp.Or(e.status().Namespace, e.Namespace, feature.DefaultNamespace)
	e.readSettings(ctx)

	report := Report{Version: reportVersion, Daytwo: version.String(), System: runtime.GOOS + "/" + runtime.GOARCH}
	for _, check := range checks {
		for _, finding := range check.run(e, ctx) {
			finding.Check = check.name
			report.Findings = append(report.Findings, finding)
		}
	}
	report.Summary = report.summary()
	return report, ctx.Err()
}

func (e *checker) connect(ctx context.Context, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = e.warnings
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	info, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	c, err := client.New(config, client.Options{Scheme: scheme.New(), DryRun: new(true)})
	e.client, e.kubernetes = c, info.Major+"."+info.Minor
	return err
}

// readSettings gives the features the flags of the operator's Deployment. If that cannot be read, they keep their
// defaults.
func (e *checker) readSettings(ctx context.Context) {
	e.flags = pflag.NewFlagSet("", pflag.ContinueOnError)
	e.flags.ParseErrorsAllowlist.UnknownFlags = true
	e.flags.SetOutput(io.Discard)
	for _, f := range e.features {
		if f.Flags != nil {
			f.Flags(e.flags)
		}
	}
	var deployment appsv1.Deployment
	if e.client.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: operatorName}, &deployment) == nil {
		// A flag that does not parse stops the operator too, and that has its own finding.
		_ = e.flags.Parse(deployment.Spec.Template.Spec.Containers[0].Args)
	}
}

// status returns what the operator last reported, which may be nothing.
func (e *checker) status() v1alpha1.OperatorConfigStatus {
	if e.state.OperatorConfig == nil {
		return v1alpha1.OperatorConfigStatus{}
	}
	return e.state.OperatorConfig.Status
}

// started reports whether the operator has the feature on, and the cluster has its APIs.
func (e *checker) started(name string) bool {
	return slices.ContainsFunc(e.status().Features, func(f v1alpha1.FeatureStatus) bool {
		return f.Name == name && f.State != v1alpha1.FeatureWaitingForAPIs
	})
}

// findingIfUnread returns a NotChecked finding if a kind that a check needs could not be read, and otherwise nil.
func (e *checker) findingIfUnread(kinds ...cluster.Kind) []Finding {
	if e.readErr != nil {
		return []Finding{failed("the cluster's state", e.readErr)}
	}
	for _, kind := range kinds {
		if why := e.state.WhyUnread(kind); why != "" {
			return []Finding{notChecked("%s", why).remedy(asAdministrator)}
		}
	}
	return nil
}

const asAdministrator = "run daytwo doctor as a cluster administrator"

// failed returns the NotChecked finding for a request that failed.
func failed(what string, err error) Finding {
	if apierrors.IsForbidden(err) {
		return notChecked("%s: the account may not ask", what).remedy(asAdministrator)
	}
	return notChecked("%s: %s", what, causeOf(err)).
		remedy("try again; daytwo status and daytwo snapshot print errors in full")
}

// causeOf gives an error's class, without its text.
func causeOf(err error) string {
	if refusal := apierrors.APIStatus(nil); errors.As(err, &refusal) {
		return fmt.Sprintf("the API server answered %d %s", refusal.Status().Code, refusal.Status().Reason)
	}
	return "the request failed"
}
