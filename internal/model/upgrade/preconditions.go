package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// accepts runs the Cluster Version Operator's checks. It is false for a request that can never pass them.
func (c *forecast) accepts(request configv1.Update) bool {
	to, err := version.ParseSemantic(c.Upgrade.To)
	if err != nil {
		c.Warn("ReleaseUnnamed", c.edit.Source, "%s names only an image, so what blocks that release and what it "+
			"changes was not checked; add desiredUpdate.version", c.edit)
		return true
	}
	from, err := version.ParseSemantic(c.Upgrade.From)
	if err != nil || from.EqualTo(to) {
		return true
	}
	code, reason := c.checkPath(from, to)
	switch {
	case code == "":
	case request.Force:
		c.WarnOfHarm(codeForced, c.edit.Source, "force overrides a check, which is not supported: %s", reason)
	case c.Assumed:
		c.WarnOfHarm(code, c.edit.Source, "unless the cluster has left the base's release, %s", reason)
	default:
		c.Disrupt(model.Harm{Code: code, Action: model.Degrade}, c.edit.Source, "%s", reason)
		return false
	}
	if to.GreaterThan(from) && !sameMinor(from, to) {
		c.checkUpgradeable(request)
	}
	if request.Image == "" && to.GreaterThan(from) && !c.changesUpdateSource() {
		c.checkOffer()
	}
	if history := c.was.Status.History; len(history) > 0 && history[0].State == configv1.PartialUpdate {
		c.WarnOfHarm("UpgradeUnderWay", "",
			"the upgrade to %s is not complete. Nodes that it has reached reboot again; let it finish first", from)
	}
	return true
}

func sameMinor(a, b *version.Version) bool { return a.Major() == b.Major() && a.Minor() == b.Minor() }

// checkPath returns why no cluster can upgrade from one release to the other, or "".
func (c *forecast) checkPath(from, to *version.Version) (code, reason string) {
	const lastOfFour = 22
	next := version.MajorMinor(from.Major(), from.Minor()+1)
	toFive := from.Major() == 4 && from.Minor() >= lastOfFour
	if toFive {
		next = version.MajorMinor(5, 0)
	}
	switch {
	case to.LessThan(from):
		if previous := c.previous(); sameMinor(from, to) && (c.Assumed || previous == c.Upgrade.To) {
			return "", ""
		}
		return codeDowngrade, fmt.Sprintf("%s is older than %s, and a cluster goes back only to the release that it "+
			"last ran, within one minor; ask for a newer one", to, from)
	case sameMinor(from, to), sameMinor(next, to), to.Major() == from.Major() && to.Minor() == from.Minor()+1:
		return "", ""
	}
	return codeSkipsMinor, fmt.Sprintf("the way from %s to %s skips a minor release; upgrade to %s first",
		from, to, next)
}

// previous returns the release that the cluster ran before this one, or "".
func (c *forecast) previous() string {
	for _, past := range c.was.Status.History {
		if past.Version != c.Upgrade.From {
			return past.Version
		}
	}
	return ""
}

func (c *forecast) checkUpgradeable(request configv1.Update) {
	var reason string
	switch held := condition(c.was, configv1.OperatorUpgradeable, configv1.ConditionFalse); {
	case held == nil && overridden(c.is):
		reason = "spec.overrides leaves objects unmanaged"
	case held == nil, held.Reason == "AdminAckRequired" && c.acknowledges(),
		held.Reason == "ClusterVersionOverridesSet" && !overridden(c.is):
		return
	default:
		reason = conditionText(held)
	}
	if request.Force {
		c.WarnOfHarm(codeForced, c.edit.Source, "force overrides Upgradeable=False, which is not supported. %s", reason)
		return
	}
	c.WarnOfHarm(codeNotUpgradeable, c.edit.Source,
		"the cluster has Upgradeable=False. The request waits, and starts by itself once this is fixed. %s", reason)
}

func conditionText(c *configv1.ClusterOperatorStatusCondition) string {
	return strings.TrimSuffix(c.Reason+": "+strings.Join(strings.Fields(c.Message), " "), ": ")
}

// checkOffer warns if a version that is requested without an image is not a recommended update. It is silent if no
// available updates are known, as in an older snapshot.
func (c *forecast) checkOffer() {
	var offers []string
	for _, release := range c.was.Status.AvailableUpdates {
		offers = append(offers, release.Version)
	}
	if slices.Contains(offers, c.Upgrade.To) {
		return
	}
	waits := func(format string, args ...any) {
		c.WarnOfHarm(codeNotOffered, c.edit.Source, "the request waits until %s is on offer. "+format,
			append([]any{c.Upgrade.To}, args...)...)
	}
	for _, update := range c.was.Status.ConditionalUpdates {
		if update.Release.Version == c.Upgrade.To {
			var risks []string
			for _, verdict := range update.Conditions {
				if verdict.Status != metav1.ConditionTrue {
					risks = append(risks, verdict.Reason)
				}
			}
			waits("It is not recommended for this cluster (%s); read oc adm upgrade --include-not-recommended, "+
				"and name its image to accept the risk",
				cmp.Or(safetext.List(risks, model.MaxListed), "no reason is given"))
			return
		}
	}
	if failed := condition(c.was, configv1.RetrievedUpdates, configv1.ConditionFalse); failed != nil {
		waits("The cluster retrieves no updates (%s); fix that, or name the release's image", failed.Reason)
	} else if len(offers) > 0 {
		waits("The channel %s offers %s; choose one of those, or another channel", c.was.Spec.Channel,
			safetext.List(offers, model.MaxListed))
	}
}
