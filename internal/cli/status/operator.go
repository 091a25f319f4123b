package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube"
)

const (
	readTheLog = "read the log of the Deployment daytwo, as in: oc logs -n daytwo deploy/daytwo"
	notRunning = "NotRunning"
)

// Operator returns the items of the operator and its features alone, and what could not be read for them.
func Operator(ctx context.Context, reader client.Reader) (Report, error) {
	return gatherParts(ctx, Source{Reader: reader}, []part{operatorPart, unservedPart})
}

// operatorItems shows the operator, and those of its features that need attention.
func operatorItems(ctx context.Context, source Source) ([]Item, error) {
	var config v1alpha1.OperatorConfig
	err := source.Get(ctx, client.ObjectKey{Name: v1alpha1.OperatorConfigName}, &config)
	if apierrors.IsNotFound(err) || err == nil && config.Status.Version == "" {
		return []Item{{
			Kind: "Operator", Level: Problem, State: notRunning, Message: "it is installed, but has not reported yet",
			Remedy: readTheLog,
		}}, nil
	}
	if err != nil {
		return nil, err
	}
	lease, err := operatorLease(ctx, source, config.Status.Namespace)
	items := []Item{operatorItem(&config)}
	if apierrors.IsForbidden(err) {
		source.skip("the operator's Lease")
	} else if err != nil {
		return nil, err
	} else if fault, since := leaseFault(lease, time.Now()); fault != "" {
		items[0] = Item{
			Kind: "Operator", Level: Problem, State: notRunning, Since: since,
			Message: fault + ", so what follows may be out of date", Remedy: readTheLog,
		}
	}
	for _, f := range config.Status.Features {
		item := Item{Kind: "Feature", Name: f.Name, State: string(f.State), Message: f.Message, Since: f.Since.Time}
		switch f.State {
		case v1alpha1.FeatureFailed:
			item.Level, item.Remedy = Problem, readTheLog
		case v1alpha1.FeatureStandingBy:
			item.Level = Waiting
		case v1alpha1.FeatureStarting:
			item.Level = Working
		default:
			continue
		}
		items = append(items, item)
	}
	return items, nil
}

// operatorItem is the operator as it last reported.
func operatorItem(config *v1alpha1.OperatorConfig) Item {
	var running []string
	for _, f := range config.Status.Features {
		if f.State == v1alpha1.FeatureRunning {
			running = append(running, f.Name)
		}
	}
	item := Item{Kind: "Operator", Level: OK, State: "Available", Message: config.Status.Version + " runs no feature"}
	if len(running) > 0 {
		item.Message = config.Status.Version + " runs " + strings.Join(running, ", ")
	}
	switch degraded := meta.FindStatusCondition(config.Status.Conditions, v1alpha1.OperatorDegraded); {
	case meta.IsStatusConditionTrue(config.Status.Conditions, v1alpha1.OperatorDegraded):
		item.Level, item.State, item.Message, item.Remedy = Problem, "Degraded", degraded.Message, readTheLog
		item.Since = degraded.LastTransitionTime.Time
	case config.Status.ObservedGeneration != config.Generation:
		item.Level, item.State, item.Since = Waiting, pending, lastWritten(config)
		item.Message = "it has not seen the latest edit of OperatorConfig " + config.Name
	case config.Spec.ManagementState != "" && config.Spec.ManagementState != v1alpha1.Managed:
		item.Level, item.State, item.Since = Waiting, string(config.Spec.ManagementState), lastWritten(config)
		item.Message = fmt.Sprintf("nothing is reconciled until managementState is %s in OperatorConfig %s",
			v1alpha1.Managed, config.Name)
	}
	return item
}

// operatorLease returns the operator's Lease in a namespace, or nil. Without a namespace it prefers the default one,
// since a team's own Git sync has a Lease of the same name, and otherwise returns the most recently renewed.
func operatorLease(ctx context.Context, reader client.Reader, namespace string) (*coordinationv1.Lease, error) {
	if namespace != "" {
		lease := &coordinationv1.Lease{}
		if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: kube.OperatorLease}, lease); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return lease, nil
	}
	leases, err := kube.LeasesNamed(ctx, reader, kube.OperatorLease)
	if i := slices.IndexFunc(leases, func(l *coordinationv1.Lease) bool {
		return l.Namespace == feature.DefaultNamespace
	}); i >= 0 {
		return leases[i], nil
	}
	return lastRenewed(leases), err
}

func lastRenewed(leases []*coordinationv1.Lease) (last *coordinationv1.Lease) {
	for _, lease := range leases {
		if last == nil || renewed(lease).After(renewed(last)) {
			last = lease
		}
	}
	return last
}

func renewed(lease *coordinationv1.Lease) time.Time {
	if lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	return lease.Spec.RenewTime.Time
}

// leaseFault returns why a Lease has no live holder, and since when. A dead operator's status stays unchanged, and its
// Lease takes minutes to expire, so two missed renewals already count as a fault.
func leaseFault(lease *coordinationv1.Lease, now time.Time) (fault string, since time.Time) {
	if lease == nil {
		return "its Lease is absent: it is gone, or runs without --leader-elect", time.Time{}
	}
	lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	switch since = renewed(lease); {
	case ptr.Deref(lease.Spec.HolderIdentity, "") == "":
		return "no replica holds the Lease", since
	case now.Sub(since) > max(lasts/2, time.Minute):
		return "no replica renews the Lease", since
	}
	return "", time.Time{}
}

// hasFeature reports whether the operator lists a feature, so that the stale status of a disabled feature is ignored.
// An empty list counts as yes, as a new leader may not have listed its features yet.
func hasFeature(config *v1alpha1.OperatorConfig, name string) bool {
	features := config.Status.Features
	return len(features) == 0 || slices.ContainsFunc(features, func(f v1alpha1.FeatureStatus) bool {
		return f.Name == name
	})
}
