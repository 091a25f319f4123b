package acm

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// generatorConfig is a PolicyGenerator.
type generatorConfig struct {
	BindingDefaults ref `json:"placementBindingDefaults"`
	Defaults        struct {
		policyOptions
		Namespace string `json:"namespace"`
	} `json:"policyDefaults"`
	SetDefaults setConfig      `json:"policySetDefaults"`
	Policies    []policyConfig `json:"policies"`
	Sets        []setConfig    `json:"policySets"`
}

// templateOptions can be set in the defaults, on a policy and on a manifest.
type templateOptions struct {
	RemediationAction      string            `json:"remediationAction"`
	PruneObjectBehavior    string            `json:"pruneObjectBehavior"`
	ComplianceType         string            `json:"complianceType"`
	MetadataComplianceType string            `json:"metadataComplianceType"`
	NamespaceSelector      namespaceSelector `json:"namespaceSelector"`
	ObjectSelector         map[string]any    `json:"objectSelector"`
}

type policyOptions struct {
	templateOptions
	Placement        placementConfig   `json:"placement"`
	PolicySets       []string          `json:"policySets"`
	Annotations      map[string]string `json:"configurationPolicyAnnotations"`
	Disabled         *bool             `json:"disabled"`
	Consolidate      *bool             `json:"consolidateManifests"`
	OrderManifests   *bool             `json:"orderManifests"`
	InformGatekeeper *bool             `json:"informGatekeeperPolicies"`
	Place            *bool             `json:"generatePolicyPlacement"`
	PlaceInSet       *bool             `json:"generatePlacementWhenInSet"`
}

type policyConfig struct {
	policyOptions
	Name      string           `json:"name"`
	Manifests []manifestConfig `json:"manifests"`
}

type manifestConfig struct {
	templateOptions
	Name    string           `json:"name"`
	Path    string           `json:"path"`
	Patches []map[string]any `json:"patches"`
	OpenAPI struct {
		Path string `json:"path"`
	} `json:"openapi"`
}

func (o *templateOptions) inherit(from templateOptions) {
	o.RemediationAction = cmp.Or(o.RemediationAction, from.RemediationAction, inform)
	o.PruneObjectBehavior = cmp.Or(o.PruneObjectBehavior, from.PruneObjectBehavior)
	o.ComplianceType = cmp.Or(o.ComplianceType, from.ComplianceType, string(object.MustHave))
	o.MetadataComplianceType = cmp.Or(o.MetadataComplianceType, from.MetadataComplianceType)
	if reflect.ValueOf(o.NamespaceSelector).IsZero() {
		o.NamespaceSelector = from.NamespaceSelector
	}
	if o.ObjectSelector == nil {
		o.ObjectSelector = from.ObjectSelector
	}
}

func (o *policyOptions) inherit(from policyOptions) {
	o.templateOptions.inherit(from.templateOptions)
	o.Placement.inherit(from.Placement)
	if o.PolicySets == nil {
		o.PolicySets = from.PolicySets
	}
	if o.Annotations == nil {
		o.Annotations = from.Annotations
	}
	if o.Consolidate == nil && ptr.Deref(cmp.Or(o.OrderManifests, from.OrderManifests), false) {
		o.Consolidate = ptr.To(false)
	}
	o.Consolidate = cmp.Or(o.Consolidate, from.Consolidate, ptr.To(!ptr.Deref(from.OrderManifests, false)))
	o.Disabled = cmp.Or(o.Disabled, from.Disabled, ptr.To(false))
	o.InformGatekeeper = cmp.Or(o.InformGatekeeper, from.InformGatekeeper, ptr.To(true))
	o.Place = cmp.Or(o.Place, from.Place, ptr.To(true))
	o.PlaceInSet = cmp.Or(o.PlaceInSet, from.PlaceInSet, ptr.To(false))
}

// generatePolicies does what the PolicyGenerator plugin does. Paths start at the kustomization.
func generatePolicies(
	ctx context.Context, t *tree.Tree, dir string, obj object.Manifest, reach kustomize.Remotes,
) (manifest.Output, error) {
	config, err := decode[generatorConfig](obj)
	g := &generation{tree: t, dir: dir, config: obj, namespace: config.Defaults.Namespace}
	switch {
	case err != nil:
		return g.out, err
	case g.namespace == "":
		return g.out, g.faultf("policyDefaults.namespace must be set")
	}
	// The plugin does not run nested plugins.
	reach.Generators = nil
	names := map[string]bool{}
	for i := range config.Policies {
		policy := &config.Policies[i]
		if policy.Name == "" || names[policy.Name] {
			return g.out, g.faultf("policies[%d] needs a name of its own", i)
		}
		names[policy.Name] = true
		policy.inherit(config.Defaults.policyOptions)
		if err := g.policy(ctx, *policy, reach); err != nil {
			return g.out, err
		}
	}
	err = g.place(config)
	return g.out, err
}

// policyBuilder collects the templates of one generated Policy.
type policyBuilder struct {
	*generation
	policy policyConfig
	spec   policySpec
	// wrapped holds the objects whose positions are recorded, and named counts each ConfigurationPolicy name's uses.
	wrapped []object.Manifest
	named   map[string]int
	// consolidated holds the objects for the single ConfigurationPolicy of consolidateManifests.
	consolidated     []objectTemplate
	consolidatedName string
}

func (g *generation) policy(ctx context.Context, policy policyConfig, reach kustomize.Remotes) error {
	b := policyBuilder{
		generation: g, policy: policy, spec: policySpec{Disabled: *policy.Disabled}, named: map[string]int{},
	}
	for _, entry := range policy.Manifests {
		entry.inherit(policy.templateOptions)
		if *policy.Consolidate &&
			(entry.RemediationAction != policy.RemediationAction ||
				entry.PruneObjectBehavior != policy.PruneObjectBehavior) {
			return g.faultf("the policy %s sets remediationAction or pruneObjectBehavior on %s, "+
				"which needs consolidateManifests: false", policy.Name, entry.Path)
		}
		objects, err := g.manifests(ctx, entry, reach)
		if err = cmp.Or(err, g.countObjects(max(len(objects), 1))); err != nil {
			return err
		}
		for _, obj := range objects {
			if err := b.add(entry, obj); err != nil {
				return err
			}
		}
	}
	if b.consolidated != nil {
		b.wrap(cmp.Or(b.consolidatedName, policy.Name), policy.templateOptions,
			configPolicySpec{Templates: b.consolidated})
	}
	b.spec.RemediationAction = commonAction(b.spec.Templates)
	g.emitPolicy(policy.Name, b.spec, b.wrapped)
	return nil
}

func (b *policyBuilder) add(entry manifestConfig, obj object.Manifest) error {
	name, kind := cmp.Or(entry.Name, b.policy.Name), kindOf(obj)
	template := objectTemplate{entry.ComplianceType, entry.MetadataComplianceType, entry.ObjectSelector, obj.Object}
	switch raw, isRaw := obj.Object["object-templates-raw"].(string); {
	case isRaw:
		obj.Unstructured = b.wrap(name, entry.templateOptions, configPolicySpec{Raw: raw}).Unstructured
	case kind.Kind == "" || obj.GetAPIVersion() == "":
		return object.Faultf(obj.File, obj.Line, "the object needs apiVersion and kind, as %s wraps it", b.config)
	case kind == policyKind:
		return object.Faultf(obj.File, obj.Line, "%s cannot wrap a Policy; list it under the kustomization's resources",
			b.config)
	case kind.Group == policyGroup && strings.HasSuffix(kind.Kind, "Policy"),
		!*b.policy.InformGatekeeper &&
			(kind.Group == "templates.gatekeeper.sh" || kind.Group == "constraints.gatekeeper.sh"):
		obj.SetNamespace("")
		b.spec.Templates = append(b.spec.Templates, policyTemplate{obj.Object})
		for _, fields := range definitionsIn(obj.Object, "object-templates") {
			inner := obj
			inner.Unstructured = &unstructured.Unstructured{Object: fields}
			b.wrapped = append(b.wrapped, inner)
		}
	case *b.policy.Consolidate:
		b.consolidated, b.consolidatedName = append(b.consolidated, template), cmp.Or(b.consolidatedName, entry.Name)
	default:
		b.wrap(name, entry.templateOptions, configPolicySpec{Templates: []objectTemplate{template}})
	}
	b.wrapped = append(b.wrapped, obj)
	return nil
}

// wrap adds a ConfigurationPolicy.
func (b *policyBuilder) wrap(name string, options templateOptions, spec configPolicySpec) object.Manifest {
	if b.named[name]++; b.named[name] > 1 {
		name = fmt.Sprint(name, b.named[name])
	}
	spec.RemediationAction, spec.PruneObjectBehavior, spec.NamespaceSelector =
		options.RemediationAction, options.PruneObjectBehavior, options.NamespaceSelector
	obj := b.object(configPolicyKind, name, withSpec(spec))
	obj.SetNamespace("")
	obj.SetAnnotations(b.policy.Annotations)
	b.spec.Templates = append(b.spec.Templates, policyTemplate{obj.Object})
	return obj
}

// commonAction returns the remediationAction on which all templates that have one agree, for the Policy itself.
func commonAction(templates []policyTemplate) string {
	var actions []string
	for _, template := range templates {
		if action := object.StringAt(template.Definition, "spec", "remediationAction"); action != "" {
			actions = append(actions, action)
		}
	}
	switch actions = slices.Compact(actions); {
	case len(actions) != 1:
		return ""
	case strings.EqualFold(actions[0], informOnly):
		return inform
	}
	return actions[0]
}
