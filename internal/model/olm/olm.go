// Package olm models the Operator Lifecycle Manager. What another version of an operator does to nodes cannot be known,
// so it finds the changes that can install another version.
package olm

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Model answers for the Subscriptions of operators that act on nodes.
type Model struct{}

const (
	// policyAnnotation holds the upgradeApproval and versions of the ACM OperatorPolicy that a Subscription stands for.
	policyAnnotation = "policy.open-cluster-management.io/upgrades"
	atLatest         = "AtLatestKnown"
)

var (
	subscriptions = cluster.Kind{
		GVK: cluster.GVK("operators.coreos.com/v1alpha1", "Subscription"), Resource: "subscriptions", Namespaced: true,
		Status: []string{"state"}, MostlyHarmless: true,
	}
	catalogs = cluster.Kind{GVK: cluster.GVK("operators.coreos.com/v1alpha1", "CatalogSource")}

	// sourceFields determine where versions come from. A startingCSV matters only for the first installation.
	sourceFields = model.ParseFields("name channel source sourceNamespace")
	inert        = model.ParseFields(
		"installPlanApproval startingCSV config.nodeSelector config.tolerations config.resources " +
			"config.affinity config.annotations config.selector")
)

type subscription struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Package  string `json:"name"`
		Source   string `json:"source"`
		Approval string `json:"installPlanApproval"`
	} `json:"spec"`
	Status struct {
		State string `json:"state"`
	} `json:"status"`
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{subscriptions} }

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
}

// Forecast implements model.Model. Deleting a Subscription leaves its operator running as it is.
func (Model) Forecast(change model.Change) model.Result {
	c := &forecast{Change: change}
	for _, s := range model.Decoded[subscription](&c.Change, &c.Result, subscriptions) {
		switch {
		case s.Is == nil:
		case s.Is.Spec.Package == "":
			c.MarkUnknown(s.Source, "%s: it does not say which operator it installs", s)
		case ActsOnNodes(s.Is.Spec.Package):
			c.subscription(s)
		}
	}
	c.catalogs()
	return c.Result
}

func (c *forecast) subscription(s model.Versions[subscription]) {
	operator := s.Is.Spec.Package
	if s.Was == nil {
		s.Live, s.Was = c.predecessor(operator)
	}
	if s.Was == nil {
		// A first installation finds no object to act on.
		if objects, _ := objectsOf(c.Before, operator); len(objects) > 0 && approves(s) {
			c.markVersionUnknown(s.Source, s.String(), "it is new, but its operator's objects are not", operator)
		} else if approves(s) {
			c.MarkUnknownIfNew(&c.Change, subscriptions, s.Edit)
		}
		return
	}
	if !c.hasNoOperands(operator) {
		// The operator's environment can name its drivers' images.
		c.MarkOthersUnknown(s.Edit, sourceFields, inert)
	}
	// Only files have the policy's annotation.
	policy, earlier := annotation(s.File), annotation(s.Base)
	switch changed := s.ChangedSettings().Under(sourceFields...); {
	case !approves(s):
	case len(changed) > 0:
		c.markVersionUnknown(s.Source, s.String(), changed.Describe(), operator)
	case policy != earlier && policy != "":
		c.markVersionUnknown(s.Source, s.String(), "its OperatorPolicy approves other versions", operator)
	case s.Was.Spec.Approval == "Manual" && s.Is.Spec.Approval != "Manual" &&
		(!c.WasRead(subscriptions) || s.Was.Status.State != atLatest):
		c.markVersionUnknown(s.Source, s.String(), "automatic approval can release an upgrade that waits", operator)
	}
}

// approves reports whether an upgrade goes ahead with no further step by a person. ACM approves one for an
// OperatorPolicy, and the Topology Aware Lifecycle Manager for a policy that asks for the latest version.
func approves(s model.Versions[subscription]) bool {
	if policy := annotation(s.File); policy != "" {
		return !strings.HasPrefix(policy, "None[]")
	}
	file, _ := model.Decode[subscription](s.File)
	return s.Is.Spec.Approval != "Manual" || file != nil && file.UID == "" && file.Status.State == atLatest
}

func annotation(obj *unstructured.Unstructured) string {
	if obj == nil {
		return ""
	}
	return obj.GetAnnotations()[policyAnnotation]
}

// predecessor returns the Subscription that an operator has had under another name, if any.
func (c *forecast) predecessor(operator string) (*unstructured.Unstructured, *subscription) {
	for i := range c.Before.Objects {
		if obj := &c.Before.Objects[i]; subscriptions.Includes(object.IDOf(obj)) {
			if s, err := model.Decode[subscription](obj); err == nil && s.Spec.Package == operator {
				return obj, s
			}
		}
	}
	return nil, nil
}

// hasNoOperands reports whether the cluster is known to have no object that the operator acts on.
func (c *forecast) hasNoOperands(operator string) bool {
	objects, all := objectsOf(c.Before, operator)
	return !c.Assumed && all && len(objects) == 0
}

func (c *forecast) markVersionUnknown(source, subject, why, operator string) {
	if c.hasNoOperands(operator) {
		return
	}
	objects, _ := objectsOf(c.Before, operator)
	c.MarkUnknown(source, "%s: %s. Another version of %s may bring drivers or MachineConfigs for %s; "+
		"see its release notes, or set installPlanApproval to Manual",
		subject, why, operator, cmp.Or(safetext.List(objects, model.MaxListed), "its objects"))
}

// IsCatalog reports whether an object, which may be nil, is a CatalogSource.
func IsCatalog(obj *unstructured.Unstructured) bool {
	return obj != nil && catalogs.Includes(object.IDOf(obj))
}

// catalogs finds the CatalogSources whose new contents can upgrade an operator that acts on nodes.
func (c *forecast) catalogs() {
	edits := c.FileEdits(catalogs)
	if len(edits) == 0 {
		return
	}
	automatic := slices.DeleteFunc(model.Objects[subscription](c.Before, subscriptions), func(s subscription) bool {
		return s.Spec.Approval == "Manual" || !ActsOnNodes(s.Spec.Package)
	})
	for _, e := range edits {
		changed := e.ChangedSettings().Under("image", "address", "configMap")
		if e.After == nil || len(changed) == 0 {
			continue
		}
		why := changed.Describe()
		switch {
		case !c.HasBase:
			why = "without a base, it may serve other versions than it does now"
		case e.Live == nil:
			why = "it is new, but a Subscription names it already"
		}
		if unread := c.Before.WhyUnread(subscriptions); unread != "" {
			c.MarkUnknown(e.Source, "whether %s upgrades an operator that acts on nodes: %s", e, unread)
		}
		for _, s := range automatic {
			if s.Spec.Source == e.Name {
				c.markVersionUnknown(e.Source, e.String(), why, s.Spec.Package)
			}
		}
	}
}
