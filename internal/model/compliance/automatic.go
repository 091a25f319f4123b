package compliance

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// The fields that a ScanSetting shares with a suite's spec: those that decide what is applied, and those that only
// control how scans run.
const (
	applying = "autoApplyRemediations autoUpdateRemediations suspend"
	scanning = "schedule debug rawResultStorage noExternalResources httpsProxy scanTolerations strictNodeScan " +
		"showNotApplicable " +
		"priorityClass scanLimits timeout maxRetryOnTimeout"
)

type automation struct {
	Apply   bool `json:"autoApplyRemediations"`
	Update  bool `json:"autoUpdateRemediations"`
	Suspend bool `json:"suspend"`
}

// appliesMore reports whether remediations that were left alone may now be applied.
func (is automation) appliesMore(was automation) bool {
	return is.Apply && (!was.Apply || is.Update && !was.Update || was.Suspend && !is.Suspend)
}

type setting struct {
	metav1.ObjectMeta `json:"metadata"`
	automation
	Roles []string `json:"roles"`
}

type reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type binding struct {
	metav1.ObjectMeta `json:"metadata"`
	Profiles          []reference `json:"profiles"`
	Setting           reference   `json:"settingsRef"`
}

type suite struct {
	Spec struct {
		automation
		Scans []scanSpec `json:"scans"`
	} `json:"spec"`
}

type scanSpec struct {
	NodeSelector map[string]string `json:"nodeSelector"`
}

// role returns the node role that the scan selects, or "".
func (s scanSpec) role() string {
	var roles []string
	for label := range s.NodeSelector {
		if role, ok := strings.CutPrefix(label, model.RolePrefix); ok {
			roles = append(roles, role)
		}
	}
	return cmp.Or(model.Sorted(roles)...)
}

func (b binding) settingName() string { return cmp.Or(b.Setting.Name, "default") }

// settingOf returns a binding's ScanSetting after the change, or nil. The operator creates two default ScanSettings.
func (c *forecast) settingOf(b binding) *setting {
	for _, s := range model.Objects[setting](c.After, settings) {
		if s.Name == b.settingName() && model.SameNamespace(s.Namespace, b.Namespace) {
			return &s
		}
	}
	if name := b.settingName(); name == "default" || name == "default-auto-apply" {
		return &setting{automation: automation{Apply: name != "default"}}
	}
	return nil
}

// bindings forecasts the bindings that gain a profile or change their setting. Deleting one undoes no remediation.
func (c *forecast) bindings() {
	for _, b := range model.Decoded[binding](&c.Change, &c.Result, bindings) {
		c.MarkOthersUnknown(b.Edit, model.Fields{"profiles", "settingsRef"})
		if b.Is == nil || b.Was != nil && b.Was.settingName() == b.Is.settingName() &&
			!slices.ContainsFunc(b.Is.Profiles, func(p reference) bool { return !slices.Contains(b.Was.Profiles, p) }) {
			continue
		}
		c.rescan(b.Edit, *b.Is)
	}
}

// rescan adds the effects of a binding whose scans may now have different results.
func (c *forecast) rescan(cause model.Edit, b binding) {
	switch s := c.settingOf(b); {
	case s == nil && !c.WasRead(settings):
		c.MarkUnknown(cause.Source,
			"%s: no file has the ScanSetting %s. If that applies remediations, nodes reboot; give --snapshot", cause,
			b.settingName())
	case s != nil && s.Apply:
		c.remediate(cause, s.Roles, "the ScanSetting "+b.settingName()+" applies remediations")
	}
}

func (c *forecast) settings() {
	for _, s := range model.Decoded[setting](&c.Change, &c.Result, settings) {
		c.MarkOthersUnknown(s.Edit, model.ParseFields(applying+" "+scanning+" roles remediationEnforcement"))
		if s.Is == nil || !s.Is.Apply {
			continue
		}
		bound := slices.ContainsFunc(model.Objects[binding](c.After, bindings), func(b binding) bool {
			return b.settingName() == s.Name && model.SameNamespace(b.Namespace, s.Namespace)
		})
		roles := s.Is.Roles
		if s.Was != nil && !s.Is.appliesMore(s.Was.automation) && !s.ChangedSettings().Has("remediationEnforcement") {
			if roles = slices.DeleteFunc(slices.Clone(roles), func(role string) bool {
				return slices.Contains(s.Was.Roles, role)
			}); len(roles) == 0 {
				continue
			}
		}
		if bound || !c.WasRead(bindings) {
			c.remediate(s.Edit, roles, "autoApplyRemediations is set")
		}
	}
}

func (c *forecast) suites() {
	for _, s := range model.Decoded[suite](&c.Change, &c.Result, suites) {
		c.MarkOthersUnknown(s.Edit, model.ParseFields(applying+" schedule scans"))
		if s.Is == nil {
			continue
		}
		asks := func(name string) bool { return s.AddsAnnotation(group + "/" + name) }
		var roles []string
		for _, scan := range s.Is.Spec.Scans {
			if role := scan.role(); role != "" {
				roles = append(roles, role)
			}
		}
		if asks("apply-remediations") ||
			s.Is.Spec.Apply &&
				(s.Was == nil || s.Is.Spec.appliesMore(s.Was.Spec.automation) || s.ChangedSettings().Has("scans") ||
					asks("remove-outdated")) {
			c.remediate(s.Edit, roles, "it applies its remediations")
		}
	}
}

// profilesAndBundles forecasts the profiles and bundles that change what existing bindings scan for.
func (c *forecast) profilesAndBundles() {
	edits := c.Changed(profiles, bundles)
	if len(edits) == 0 {
		return
	}
	all := model.Objects[binding](c.After, bindings)
	for _, e := range edits {
		if e.After == nil || len(e.ChangedSettings().Except("title", "description")) == 0 {
			continue
		}
		users := slices.DeleteFunc(slices.Clone(all), func(b binding) bool {
			return !model.SameNamespace(b.Namespace, e.Namespace) ||
				!slices.ContainsFunc(b.Profiles, func(p reference) bool {
					// A bundle's name is the prefix of its profiles, and a tailored profile may extend any of them.
					if e.Kind == bundles.GVK.Kind {
						return p.Kind == profiles.GVK.Kind && e.Live != nil || strings.HasPrefix(p.Name, e.Name+"-")
					}
					return p.Name == e.Name
				})
		})
		if len(users) == 0 && !c.WasRead(bindings) && (e.Live != nil || !c.HasBase) {
			c.MarkUnknown(e.Source, "%s: no file binds it. If a binding on the cluster does, "+
				"and applies remediations, nodes reboot; give --snapshot", e)
		}
		for _, b := range users {
			c.rescan(e, b)
		}
	}
}

// remediate adds the reboots that the next scan may cause. They are an Effect, as pausing a pool does not stop them.
func (c *forecast) remediate(cause model.Edit, roles []string, why string) {
	if len(roles) == 0 {
		roles = []string{mco.Master, mco.Worker}
	}
	for _, role := range model.Sorted(roles) {
		selector := labels.SelectorFromSet(labels.Set{model.RolePrefix + role: ""})
		if role == "@all" {
			selector = labels.Everything()
		}
		nodes := c.Select(selector).AsUpperBound()
		c.Affect(cause, model.Effect{
			Action: model.Reboot, Reach: nodes, Pace: c.PoolPace(role, nodes),
			Reason: why +
				", so any scan can bring MachineConfigs. The operator then resumes the pool, whoever paused it",
		})
	}
}
