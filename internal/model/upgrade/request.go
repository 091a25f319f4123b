package upgrade

import (
	"cmp"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// request returns the update that the change requests or unblocks, or nil.
func (c *forecast) request() *configv1.Update {
	if asked := (configv1.Update{Version: c.AskedUpgrade}); c.requestsOtherRelease(asked) {
		return &asked
	} else if c.AskedUpgrade != "" {
		c.Warn("SameRelease", "", "the cluster runs %s already, or is on its way there", c.AskedUpgrade)
	}
	request := c.is.Spec.DesiredUpdate
	switch {
	case request == nil:
		return nil
	case !equality.Semantic.DeepEqual(request, c.was.Spec.DesiredUpdate):
		if !c.valid(*request) {
			return nil
		} else if c.requestsOtherRelease(*request) {
			return request
		}
		c.checkSameRelease(*request)
	}
	how := c.releasedBy(*request)
	if how != "" {
		c.Warn("UpgradeReleased", c.edit.Source, "an upgrade to %s was asked for and is waiting, "+
			"and %s can start it; to prevent that, take spec.desiredUpdate out first",
			c.nameOf(*request), how)
		return request
	}
	if c.Assumed || !c.requestsOtherRelease(*request) {
		return nil
	}
	if e := c.editFixingUpgradeable(); e != nil {
		c.MarkUnknown(e.Source, "%s may end the Upgradeable=False that holds an upgrade to %s. "+
			"Every node then reboots; to prevent that, take spec.desiredUpdate out first",
			e, c.nameOf(*request))
	} else if slices.ContainsFunc(c.Edits, model.Edit.Changes) {
		c.Warn("UpgradeWaits", "", "an upgrade to %s was asked for and is waiting. It starts as soon as its obstacle "+
			"is gone, be that through this change; see oc adm upgrade",
			c.nameOf(*request))
	}
	return nil
}

// checkSameRelease checks a changed request that still seems to be for the running release.
func (c *forecast) checkSameRelease(request configv1.Update) {
	was := cmp.Or(c.was.Spec.DesiredUpdate, &configv1.Update{})
	switch running := c.running().Version; {
	case request.Image != "" && request.Version != "" && running != "" && request.Version != running:
		c.MarkUnknown(c.edit.Source, "%s asks for %s, but desiredUpdate.image stays that of %s. "+
			"The cluster rejects the two together, and upgrades if the applier drops the image; "+
			"name the new image, or set it to \"\"", c.edit, request.Version, running)
	case c.Assumed && request.Version+request.Image != "" &&
		(request.Force && !was.Force ||
			len(request.AcceptRisks) > 0 && !slices.Equal(request.AcceptRisks, was.AcceptRisks)):
		c.MarkUnknown(c.edit.Source, "%s overrides a check. If the cluster still waits for %s, every node reboots, "+
			"which cannot be known without a cluster; give --snapshot",
			c.edit, c.nameOf(request))
	}
}

var subscriptions = cluster.Kind{GVK: cluster.GVK("operators.coreos.com/v1alpha1", "Subscription")}

// editFixingUpgradeable returns an edit that affects an operator named in Upgradeable=False, or nil.
func (c *forecast) editFixingUpgradeable() *model.Edit {
	held := condition(c.was, configv1.OperatorUpgradeable, configv1.ConditionFalse)
	if held == nil {
		return nil
	}
	var edits []model.Edit
	if strings.Contains(held.Message, "operator-lifecycle-manager") {
		edits = c.FileEdits(subscriptions)
	}
	if strings.Contains(held.Message, "machine-config") {
		edits = append(edits, slices.DeleteFunc(slices.Clone(c.Edits), func(e model.Edit) bool {
			return !e.Changes() ||
				!e.Generates() && !cluster.MachineConfigs.Includes(e.ID) && !cluster.MachineConfigPools.Includes(e.ID)
		})...)
	}
	if len(edits) == 0 {
		return nil
	}
	return &edits[0]
}

func (c *forecast) nameOf(request configv1.Update) string {
	return model.Upgrade{To: c.versionOf(request)}.Target()
}

func (c *forecast) valid(request configv1.Update) bool {
	if _, err := version.ParseSemantic(request.Version); request.Version != "" &&
		(err != nil || strings.HasPrefix(request.Version, "v")) {
		c.Refuse(c.edit.Source,
			"the cluster refuses %s: desiredUpdate.version %q is no whole version; write it like 4.21.9", c.edit,
			request.Version)
		return false
	}
	return true
}

// running returns the release that the cluster runs or is on its way to. Without a cluster, that is the base's.
func (c *forecast) running() configv1.Release {
	if base := c.was.Spec.DesiredUpdate; c.Assumed && base != nil {
		return configv1.Release{Version: base.Version, Image: base.Image, Architecture: base.Architecture}
	}
	return c.was.Status.Desired
}

// requestsOtherRelease reports whether the request is for another release than the running one. An image takes
// precedence over a version.
func (c *forecast) requestsOtherRelease(request configv1.Update) bool {
	if request.Image != "" {
		return request.Image != c.running().Image
	}
	return c.changesArchitecture(request) || request.Version != "" && request.Version != c.running().Version
}

func (c *forecast) changesArchitecture(request configv1.Update) bool {
	// Older releases report their architecture only in a message.
	accepted := condition(c.was, releaseAccepted, configv1.ConditionTrue)
	return request.Architecture != "" && request.Architecture != c.running().Architecture &&
		(accepted == nil || !strings.Contains(accepted.Message, `architecture="`+string(request.Architecture)+`"`))
}

const releaseAccepted configv1.ClusterStatusConditionType = "ReleaseAccepted"

// versionOf returns the version that a request leads to. It is "" for an unknown image that comes without a version.
func (c *forecast) versionOf(request configv1.Update) string {
	if request.Image == "" {
		return cmp.Or(request.Version, c.running().Version)
	}
	known := slices.Clone(c.was.Status.AvailableUpdates)
	for _, update := range c.was.Status.ConditionalUpdates {
		known = append(known, update.Release)
	}
	for _, past := range c.was.Status.History {
		known = append(known, configv1.Release{Version: past.Version, Image: past.Image})
	}
	if i := slices.IndexFunc(known, func(r configv1.Release) bool { return r.Image == request.Image }); i >= 0 {
		return known[i].Version
	}
	return request.Version
}

// changesUpdateSource reports whether the channel or the update service changes.
func (c *forecast) changesUpdateSource() bool {
	return c.was.Spec.Channel != c.is.Spec.Channel || c.was.Spec.Upstream != c.is.Spec.Upstream
}

// releasedBy names what in the change can start an update that was asked for earlier, or returns "".
func (c *forecast) releasedBy(request configv1.Update) string {
	switch {
	case c.Assumed:
		return c.releasedByChannel(request)
	case !c.requestsOtherRelease(request):
		return ""
	case request.Image == "" && c.is.Spec.Channel != "" && c.changesUpdateSource():
		return "the new channel or update service"
	case !equality.Semantic.DeepEqual(c.was.Spec.SignatureStores, c.is.Spec.SignatureStores):
		return "the new signature stores"
	case overridden(c.was) && !overridden(c.is):
		return "the end of the overrides"
	case c.acknowledges() && condition(c.was, configv1.OperatorUpgradeable, configv1.ConditionFalse) != nil:
		return "ConfigMap " + adminAcks
	}
	return ""
}

// releasedByChannel is releasedBy without a cluster. The base's request is assumed to have been carried out, unless its
// channel cannot have offered it.
func (c *forecast) releasedByChannel(request configv1.Update) string {
	wanted, err := mco.ParseVersion(request.Version)
	if err != nil || request.Image != "" || c.is.Spec.Channel == "" || !c.changesUpdateSource() {
		return ""
	}
	oldTier, oldMinor, _ := strings.Cut(c.was.Spec.Channel, "-")
	newTier, _, _ := strings.Cut(c.is.Spec.Channel, "-")
	if offered, err := mco.ParseVersion(oldMinor); err == nil && !offered.AtLeast(wanted.Major, wanted.Minor) {
		return "the new channel"
	}
	// Each tier offers a release earlier than the tier before it. Other tiers get the index -1.
	tiers := []string{"fast", "candidate"}
	if c.was.Spec.Upstream != c.is.Spec.Upstream || c.was.Spec.Channel == "" ||
		slices.Index(tiers, newTier) > slices.Index(tiers, oldTier) {
		c.MarkUnknown(c.edit.Source, "%s gets more updates on offer. If the cluster still waits for %s, "+
			"every node reboots, which cannot be known without a cluster; give --snapshot",
			c.edit, request.Version)
	}
	return ""
}

func overridden(v *configv1.ClusterVersion) bool {
	return slices.ContainsFunc(v.Spec.Overrides, func(o configv1.ComponentOverride) bool { return o.Unmanaged })
}

// adminAcks is where administrators acknowledge what a release asks of them.
const adminAcks = "admin-acks"

// acknowledges reports whether the change writes to that ConfigMap.
func (c *forecast) acknowledges() bool {
	is := func(obj object.Manifest) bool {
		return obj.GetKind() == "ConfigMap" && obj.GetName() == adminAcks &&
			cmp.Or(obj.GetNamespace(), cluster.ConfigNamespace) == cluster.ConfigNamespace
	}
	now, before := slices.IndexFunc(c.Files, is), slices.IndexFunc(c.Base, is)
	return now >= 0 && (before < 0 || !object.SameSettings(c.Files[now].Unstructured, c.Base[before].Unstructured))
}
