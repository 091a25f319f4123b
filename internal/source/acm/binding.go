package acm

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

type binding struct {
	PlacementRef ref    `json:"placementRef"`
	Subjects     []ref  `json:"subjects"`
	SubFilter    string `json:"subFilter"`
	Overrides    struct {
		RemediationAction string `json:"remediationAction"`
	} `json:"bindingOverrides"`
}

// upgradeSpec is that of a ClusterGroupUpgrade, with which TALM enforces policies.
type upgradeSpec struct {
	Enable                *bool                  `json:"enable"`
	ManagedPolicies       []string               `json:"managedPolicies"`
	ManifestWorkTemplates []string               `json:"manifestWorkTemplates"`
	Clusters              []string               `json:"clusters"`
	ClusterSelector       []string               `json:"clusterSelector"`
	ClusterLabelSelectors []metav1.LabelSelector `json:"clusterLabelSelectors"`
}

// target is how a policy reaches one destination.
type target struct {
	// enforced is set by a binding's override or a ClusterGroupUpgrade.
	enforced bool
	// enforcedOnly is set if only an override or upgrade names the destination. Removing that keeps the policy.
	enforcedOnly bool
	notes        []object.Note
}

// targetsOf returns the destinations of a Policy, by name.
func targetsOf(env carrier.Env, policy object.Manifest) (map[string]target, error) {
	subjects := []ref{{policyKind.Kind, policy.GetName()}}
	for _, set := range findByField(env, policySetKind, policy.GetNamespace(), policy.GetName(), "spec", "policies") {
		subjects = append(subjects, ref{policySetKind.Kind, set.GetName()})
	}
	var bindings []object.Manifest
	for _, subject := range subjects {
		bindings = append(bindings,
			findByField(env, bindingKind, policy.GetNamespace(), subject.Name, "subjects", "name")...)
	}
	targets, enforcedOn := map[string]target{}, map[string][]object.Note{}
	for _, obj := range bindings {
		bound, err := decode[binding](obj)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(bound.Subjects, func(subject ref) bool { return slices.Contains(subjects, subject) }) {
			continue
		}
		names, err := placementDestinations(env, obj.GetNamespace(), bound.PlacementRef)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if bound.SubFilter != "restricted" {
				targets[name] = target{}
			}
			if strings.EqualFold(bound.Overrides.RemediationAction, enforce) {
				enforcedOn[name] = nil
			}
		}
	}
	if len(targets) == 0 {
		targets["clusters of "+policy.String()] = target{
			notes: []object.Note{{Code: "PolicyNotBound", Source: policy.Source(),
				Message: policy.String() +
					" has no PlacementBinding in these files, and is planned as if one elsewhere bound it"}},
		}
	}
	if err := addUpgrades(env, policy, enforcedOn); err != nil {
		return nil, err
	}
	allNamed := true
	for name := range targets {
		allNamed = allNamed && !isGroup(name)
	}
	for name, notes := range enforcedOn {
		// Enforcing adds no destination, but a group's members are unknown, so it may overlap the placed clusters.
		if placed, isPlaced := targets[name]; isPlaced || !allNamed || isGroup(name) {
			targets[name] = target{enforced: true, enforcedOnly: !isPlaced, notes: slices.Concat(placed.notes, notes)}
		}
	}
	return targets, nil
}

// addUpgrades adds the destinations on which TALM enforces a policy. It finds policies by name, in any namespace.
func addUpgrades(env carrier.Env, policy object.Manifest, enforcedOn map[string][]object.Note) error {
	for _, obj := range findByField(env, upgradeKind, "", policy.GetName(), "spec", "managedPolicies") {
		spec, err := specOf[upgradeSpec](obj)
		if err != nil {
			return err
		}
		for _, name := range spec.destinations(env) {
			enforcedOn[name] = []object.Note{{Code: "EnforcedByUpgrade", Source: obj.Source(),
				Message: obj.String() +
					" is taken to enforce its policies. If it has completed, this change waits for a new one"}}
		}
	}
	return nil
}

// destinations is empty for an upgrade that is not enabled.
func (u upgradeSpec) destinations(env carrier.Env) []string {
	if !ptr.Deref(u.Enable, true) {
		return nil
	}
	var names []string
	for _, cluster := range u.Clusters {
		names = append(names, destination(cluster))
	}
	for _, selector := range u.ClusterLabelSelectors {
		names = append(names, selected(env, hub.SelectorOf(selector))...)
	}
	for _, label := range u.ClusterSelector {
		key, value, _ := strings.Cut(label, "=")
		names = append(names, selected(env, hub.Selector{labelIs(key, value)})...)
	}
	return names
}

// labelIs returns a requirement in the shorthand of ACM's tools, where an empty value means that the label exists.
func labelIs(key string, values ...string) metav1.LabelSelectorRequirement {
	if strings.Join(values, "") == "" {
		return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpExists}
	}
	return hub.In(key, values...)
}

// The carriers below deliver nothing themselves: policies look them up. If they refer to a policy that is not in the
// files, a change to them is unknown.

func carryBinding(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	bound, err := decode[binding](obj)
	if err != nil {
		return nil, err
	}
	var absent []string
	for _, subject := range bound.Subjects {
		if subject.Kind != policySetKind.Kind {
			absent = append(absent, absentPolicies(env, obj.GetNamespace(), subject.Name)...)
			continue
		}
		sets := find(env, policySetKind, obj.GetNamespace(), subject.Name)
		if len(sets) == 0 {
			absent = append(absent, "PolicySet "+subject.Name)
		}
		for _, set := range sets {
			absent = append(absent, absentMembers(env, set)...)
		}
	}
	if len(absent) == 0 {
		return nil, nil
	}
	names, err := placementDestinations(env, obj.GetNamespace(), bound.PlacementRef)
	return unseenDeliveries(obj, absent, names, bound.SubFilter, bound.Overrides), err
}

func carryPolicySet(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	return unseenDeliveries(obj, absentMembers(env, obj)), nil
}

func carryUpgrade(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	spec, err := specOf[upgradeSpec](obj)
	names := spec.destinations(env)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	absent := absentPolicies(env, "", spec.ManagedPolicies...)
	for _, name := range spec.ManifestWorkTemplates {
		absent = append(absent, "the rollout of "+name)
	}
	// Each upgrade runs once, so another name is another run.
	return unseenDeliveries(obj, absent, names, obj.GetName()), nil
}

func carryPlacement(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	usedBy := func(kind schema.GroupKind, field ...string) bool {
		return len(findByField(env, kind, obj.GetNamespace(), obj.GetName(), field...)) > 0
	}
	if usedBy(bindingKind, "placementRef", "name") || usedBy(workSetKind, "spec", "placementRefs", "name") ||
		usedBy(gitOpsClusterKind, "spec", "placementRef", "name") {
		return nil, nil
	}
	names, err := destinationsOf(env, obj)
	return unseenDeliveries(obj, []string{"whatever is bound to it"}, names, obj.GetName()), err
}

func absentMembers(env carrier.Env, set object.Manifest) []string {
	names, _, _ := unstructured.NestedStringSlice(set.Object, "spec", "policies")
	return absentPolicies(env, set.GetNamespace(), names...)
}

func absentPolicies(env carrier.Env, namespace string, names ...string) []string {
	var absent []string
	for _, name := range names {
		if len(find(env, policyKind, namespace, name)) == 0 {
			absent = append(absent, "Policy "+name)
		}
	}
	return absent
}

// unseenDeliveries returns an unseen part for each item in absent, which obj places on clusters but the files lack.
func unseenDeliveries(obj object.Manifest, absent []string, inputs ...any) []carrier.Delivery {
	if len(absent) == 0 {
		return nil
	}
	var out manifest.Output
	for _, what := range absent {
		out.Unseen = append(out.Unseen, object.Unseen{
			Name: obj.String(), Source: obj.Source(),
			Digest: object.Digest(obj.GetKind(), obj.GetNamespace(), what, inputs),
			Reason: "it decides which clusters get " + what + ", and that is not in these files; plan both together",
		})
	}
	return []carrier.Delivery{{Render: carrier.Static(out)}}
}
