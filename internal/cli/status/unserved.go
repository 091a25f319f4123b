package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	espejote "github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/operator"
)

const (
	gitSyncFeature          = "gitsync"
	managedResourcesFeature = "managedresources"
)

// A featureKind is a kind whose objects have no effect unless a feature runs.
type featureKind struct {
	kind schema.GroupVersionKind
	// noun names one object in messages, and defaults to the kind. If annotation is set, only objects with it count.
	noun, annotation string
	// filterByNamespace is set if -n applies to the kind.
	filterByNamespace bool
}

var featureKinds = map[string][]featureKind{
	"machinesets": {
		{kind: cluster.MachineSets.GVK, noun: "token MachineSet", annotation: machineapi.EnabledAnnotation},
	},
	"workerpools":   {{kind: cluster.WorkerPools.GVK}},
	rollout.Feature: {{kind: v1alpha1.GroupVersion.WithKind("RolloutPolicy"), noun: "RolloutPolicy object"}},
	disruptionpolicy.Feature: {
		{kind: cluster.MachineConfigs.GVK, noun: "annotated MachineConfig", annotation: disruptionpolicy.Annotation},
	},
	managedResourcesFeature: {
		{kind: espejote.GroupVersion.WithKind("ManagedResource"), filterByNamespace: true},
		{kind: espejote.GroupVersion.WithKind("Admission"), filterByNamespace: true},
		{kind: espejote.GroupVersion.WithKind("ClusterAdmission")},
	},
}

// unservedItems shows each feature that has objects while no controller reconciles them. The objects' status cannot
// report this, as nothing updates it.
func unservedItems(ctx context.Context, source Source) ([]Item, error) {
	var config v1alpha1.OperatorConfig
	err := source.Get(ctx, client.ObjectKey{Name: v1alpha1.OperatorConfigName}, &config)
	absent := meta.IsNoMatchError(err)
	if err != nil && !absent && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	// If the operator is installed and has not reported its features, operatorItems already covers that.
	known := absent || config.Status.Version != ""
	var items []Item
	for _, f := range operator.Features() {
		lack := missingFeatureItem(&config, f.Name, absent)
		var found []Item
		if f.Name == gitSyncFeature {
			found, err = unservedSyncs(ctx, source, f, &config, lack, known)
		} else if known && lack != nil {
			found, err = unservedObjects(ctx, source, f, &config, *lack)
		} else {
			continue
		}
		if items = append(items, found...); apierrors.IsForbidden(err) {
			source.skip("whether anything runs the feature " + f.Name)
		} else if err != nil {
			return items, err
		}
	}
	return items, nil
}

// missingFeatureItem returns the item for a feature that will not run until someone acts, or nil. absent is set if the
// operator is not installed.
func missingFeatureItem(config *v1alpha1.OperatorConfig, name string, absent bool) *Item {
	item := &Item{Kind: "Feature", Name: name, Level: Problem}
	switch i := slices.IndexFunc(config.Status.Features, func(f v1alpha1.FeatureStatus) bool {
		return f.Name == name
	}); {
	case absent:
		item.State, item.Message = "NotInstalled", "the operator is not installed"
		item.Remedy = "install it, as in: oc apply -k deploy/setup && oc apply -k deploy"
	case i < 0:
		item.State, item.Message = "Off", "the operator runs without this feature"
		item.Remedy = "add features/" + name + " to deploy/kustomization.yaml and apply that, or remove those objects"
	case config.Status.Features[i].State == v1alpha1.FeatureWaitingForAPIs:
		f := config.Status.Features[i]
		item.State, item.Message, item.Details, item.Since =
			string(f.State), "it has not started", []string{f.Message}, f.Since.Time
		item.Remedy = "install what it waits for, or remove those objects"
	default:
		return nil
	}
	return item
}

func unservedObjects(
	ctx context.Context, source Source, f feature.Feature, config *v1alpha1.OperatorConfig, lack Item,
) ([]Item, error) {
	var counts []string
	for _, d := range featureKinds[f.Name] {
		n, err := d.count(ctx, source)
		if err != nil {
			return nil, err
		}
		if n > 0 {
			counts = append(counts, safetext.Count(n, cmp.Or(d.noun, d.kind.Kind)))
		}
	}
	if f.Name == disruptionpolicy.Feature && config.Spec.NodeDisruptionPolicy != nil {
		counts = append(counts, "the OperatorConfig's policy")
	}
	if len(counts) == 0 {
		return nil, nil
	}
	switch served, err := servedByAnother(ctx, source, f, config); {
	case errors.Is(err, kube.ErrRBACUnreadable) && apierrors.IsForbidden(err):
		lack.Details = append(lack.Details, "the tool that it replaces may be running, "+
			"but only with the right to read ClusterRoleBindings and ClusterRoles can that be told")
	case served || err != nil:
		return nil, err
	}
	lack.Message += ", so nothing looks after " + safetext.List(counts, len(counts))
	return []Item{lack}, nil
}

func (d featureKind) count(ctx context.Context, source Source) (n int, err error) {
	list := metadataList(d.kind)
	if d.filterByNamespace {
		err = source.listNamespaced(ctx, list)
	} else {
		err = source.List(ctx, list)
	}
	for _, obj := range list.Items {
		if value := obj.Annotations[d.annotation]; d.annotation == "" || value != "" && value != "false" {
			n++
		}
	}
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return 0, nil
	}
	return n, err
}

func metadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// servedByAnother reports whether the tool that a feature replaces does its work, or `daytwo controller` in its place.
func servedByAnother(
	ctx context.Context, source Source, f feature.Feature, config *v1alpha1.OperatorConfig,
) (bool, error) {
	switch f.Name {
	case "machinesets":
		step, err := f.Predecessor(ctx, source, feature.Env{Clock: clock.RealClock{}})
		return step != "", err
	case managedResourcesFeature:
		return espejoteRuns(ctx, source)
	case disruptionpolicy.Feature:
		if templated, err := templateWrotePolicy(ctx, source); !templated {
			return false, err
		}
		// The template's managed fields remain after its controller is gone, so check that one still runs.
		if missingFeatureItem(config, managedResourcesFeature, false) == nil {
			return true, nil
		}
		return espejoteRuns(ctx, source)
	}
	return false, nil
}

func espejoteRuns(ctx context.Context, source Source) (bool, error) {
	// A Deployment counts as running even if its pods do not, so a Lease takes precedence.
	if leases, err := kube.EspejoteLeases(ctx, source); err != nil || len(leases) > 0 {
		fault, _ := leaseFault(lastRenewed(leases), time.Now())
		return fault == "", err
	}
	features := operator.Features()
	f := features[slices.IndexFunc(features, func(f feature.Feature) bool { return f.Name == managedResourcesFeature })]
	step, err := f.Predecessor(ctx, source, feature.Env{Clock: clock.RealClock{}})
	return step != "", err
}

// templateWrotePolicy reports whether a ManagedResource has fields in the MachineConfiguration.
func templateWrotePolicy(ctx context.Context, source Source) (bool, error) {
	configuration := &metav1.PartialObjectMetadata{}
	configuration.SetGroupVersionKind(cluster.MachineConfigurations.GVK)
	err := source.Get(ctx, client.ObjectKey{Name: cluster.Singleton}, configuration)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return slices.ContainsFunc(configuration.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "managed-resource:")
	}), client.IgnoreNotFound(err)
}

// unservedSyncs shows the namespaces whose configurations nothing syncs. A team can run its own Git sync in each.
func unservedSyncs(
	ctx context.Context, source Source, f feature.Feature, config *v1alpha1.OperatorConfig, lack *Item, known bool,
) ([]Item, error) {
	configs := metadataList(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	if err := source.listNamespaced(ctx, configs, client.MatchingLabels{gitsync.ConfigLabel: "true"}); err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, sync := range configs.Items {
		counts[sync.Namespace]++
	}
	followed := ""
	for _, reported := range config.Status.Features {
		if reported.Name == f.Name {
			followed = reported.Namespace
		}
	}
	delete(counts, followed)
	var items []Item
	for _, namespace := range slices.Sorted(maps.Keys(counts)) {
		var lease *coordinationv1.Lease
		var err error
		if namespace != config.Status.Namespace {
			if lease, err = operatorLease(ctx, source, namespace); err != nil {
				return items, err
			}
		}
		item := Item{Kind: "Feature", Name: f.Name, Level: Problem, State: notRunning}
		if lease != nil {
			item.Message, item.Since = leaseFault(lease, time.Now())
			item.Remedy = "oc logs -n " + namespace +
				" deploy/daytwo; or, if another operator has taken over, delete that Lease"
		} else if known && lack != nil {
			item = *lack
		} else if followed != "" {
			item.State, item.Message = "NotFollowed", "the operator follows namespace "+followed+" alone"
			item.Remedy = fmt.Sprintf("give it --gitsync-namespace=%s, or run a Git sync there with --leader-elect",
				namespace)
		}
		if item.Message == "" {
			continue
		}
		step, err := f.Predecessor(ctx, source, feature.Env{Namespace: namespace, Clock: clock.RealClock{}})
		if err != nil && !apierrors.IsForbidden(err) {
			return items, err
		}
		if step == "" {
			item.Namespace = namespace
			item.Message += ", so nothing syncs " + safetext.Count(counts[namespace], "configuration")
			items = append(items, item)
		}
	}
	return items, nil
}
