package acm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// The values of remediationAction, which ACM treats as case-insensitive.
const (
	enforce    = "enforce"
	inform     = "inform"
	informOnly = "informonly"
)

type policySpec struct {
	Disabled          bool             `json:"disabled"`
	RemediationAction string           `json:"remediationAction,omitempty"`
	Templates         []policyTemplate `json:"policy-templates"`
}

type policyTemplate struct {
	Definition map[string]any `json:"objectDefinition"`
}

// content is what one of a Policy's templates puts on a cluster.
type content struct {
	manifest.Output
	// action is its remediationAction in lower case, and prune its pruneObjectBehavior.
	action, prune string
	// direct is set for a template that is not a policy. It is applied regardless of remediationAction.
	direct bool
}

func carryPolicy(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	spec, err := specOf[policySpec](obj)
	if err != nil || spec.Disabled {
		return nil, err
	}
	targets, err := targetsOf(env, obj)
	if err != nil {
		return nil, err
	}
	var deliveries []carrier.Delivery
	reader, seen := newPolicyReader(env, obj), map[string]int{}
	for _, template := range spec.Templates {
		definition := reader.object(template.Definition)
		held, err := reader.content(definition)
		if err != nil {
			return nil, err
		}
		if held.action == informOnly {
			continue
		}
		held.action = cmp.Or(strings.ToLower(spec.RemediationAction), held.action)
		key := definition.GetKind() + " " + definition.GetName()
		seen[key]++
		for _, cluster := range slices.Sorted(maps.Keys(targets)) {
			deliveries = append(deliveries, held.delivery(cluster, fmt.Sprint(key, " ", seen[key]), targets[cluster]))
		}
		if len(deliveries) > MaxObjects {
			return nil, reader.tooMany()
		}
	}
	return deliveries, nil
}

// carryBareTemplate is for a policy that is applied straight to the cluster on which it acts.
func carryBareTemplate(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	held, err := newPolicyReader(env, obj).content(obj)
	if err != nil || held.action == informOnly {
		return nil, err
	}
	return []carrier.Delivery{held.delivery("", "", target{})}, nil
}

func (r *policyReader) content(template object.Manifest) (content, error) {
	switch kind := kindOf(template); {
	case kind == configPolicyKind:
		return r.configPolicy(template)
	case kind == operatorPolicyKind:
		return r.operatorPolicy(template)
	case kind.Group == policyGroup && (kind.Kind == "CertificatePolicy" || kind.Kind == "IamPolicy"):
		return content{action: informOnly}, nil
	}
	held := content{direct: true}
	if templates := hub.Templates(template.Object); strings.Contains(strings.Join(templates, ""), "{{hub") {
		r.hideTemplated(&held.Output, template, templates)
	} else {
		hub.Add(&held.Output, template)
	}
	return held, nil
}

func (c content) delivery(cluster, key string, to target) carrier.Delivery {
	// A templated remediationAction may evaluate to enforce.
	enforced := c.direct || to.enforced || c.action == enforce || hub.Templates(c.action) != nil
	c.Notes = slices.Concat(c.Notes, to.notes)
	d := carrier.Delivery{Cluster: cluster, Key: key, Render: carrier.Static(c.Output)}
	if !enforced {
		d.Pending = "if enforced"
	}
	d.Deletes = func(obj object.Manifest, how carrier.Removal) bool {
		if how != carrier.Pruned && !enforced || how == carrier.Withdrawn && to.enforcedOnly {
			return false
		}
		return c.direct || c.prune == "DeleteAll" || c.prune == "DeleteIfCreated" && !comesWithCluster(obj)
	}
	return d
}

// comesWithCluster reports whether an object was there before any policy could create it.
func comesWithCluster(obj object.Manifest) bool {
	switch name := obj.GetName(); obj.GetKind() {
	case "Node":
		return true
	case "MachineConfigPool":
		return name == "master" || name == "worker"
	case "Secret":
		return name == "pull-secret" && obj.GetNamespace() == "openshift-config"
	}
	group := kindOf(obj).Group
	return obj.GetName() == "cluster" && (group == "config.openshift.io" || group == "operator.openshift.io")
}

type operatorPolicySpec struct {
	RemediationAction string         `json:"remediationAction"`
	ComplianceType    string         `json:"complianceType"`
	Subscription      map[string]any `json:"subscription"`
	UpgradeApproval   string         `json:"upgradeApproval"`
	Versions          []string       `json:"versions"`
}

// operatorPolicy gives the Subscription that an OperatorPolicy makes.
func (r *policyReader) operatorPolicy(policy object.Manifest) (content, error) {
	spec, err := specOf[operatorPolicySpec](policy)
	if err != nil {
		return content{}, err
	}
	name, _ := spec.Subscription["name"].(string)
	namespace, _ := spec.Subscription["namespace"].(string)
	if name == "" {
		return content{}, object.Faultf(policy.File, policy.Line, "%s has no spec.subscription.name", policy)
	}
	delete(spec.Subscription, "namespace")
	subscription := policy
	subscription.Unstructured = newObject("operators.coreos.com/v1alpha1", "Subscription",
		cmp.Or(namespace, "openshift-operators"), name)
	subscription.Object["spec"] = spec.Subscription
	// The controller approves upgrades based on these fields, so changing them can install another version.
	subscription.SetAnnotations(map[string]string{
		policyGroup + "/upgrades": fmt.Sprint(spec.UpgradeApproval, spec.Versions),
	})
	held := content{action: strings.ToLower(spec.RemediationAction)}
	scope := templateScope{policy: policy, templated: usesTemplates(policy)}
	template := objectTemplate{ComplianceType: cmp.Or(spec.ComplianceType, string(object.MustHave))}
	err = r.add(&held.Output, scope, template, subscription)
	return held, err
}
