// Package virtualization models OpenShift Virtualization. Its own settings affect only pods and virtual machines, but
// its platform autopilot writes MachineConfigs.
package virtualization

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for the HyperConverged.
type Model struct{}

const (
	prefix    = "platform.kubevirt.io/"
	autopilot = prefix + "autopilot"
	// swapConfig is the MachineConfig that the autopilot always writes.
	swapConfig = "90-worker-swap-online"
)

var (
	kind = cluster.Kind{
		GVK: cluster.GVK("hco.kubevirt.io/v1beta1", "HyperConverged"), Resource: "hyperconvergeds", Namespaced: true,
	}

	// The last line has the fields of v1.
	inert = model.ParseFields(
		`localStorageClassName tuningPolicy infra workloads featureGates liveMigrationConfig permittedHostDevices
		mediatedDevicesConfiguration certConfig resourceRequirements scratchSpaceStorageClass vddkInitImage
		defaultCPUModel defaultRuntimeClass obsoleteCPUs commonTemplatesNamespace storageImport workloadUpdateStrategy
		dataImportCronTemplates filesystemOverhead uninstallStrategy logVerbosityConfig tlsSecurityProfile
		tektonPipelinesNamespace tektonTasksNamespace kubeSecondaryDNSNameServerIP kubeMacPoolConfiguration
		evictionStrategy vmStateStorageClass virtualMachineOptions commonBootImageNamespace ksmConfiguration
		changedBlockTrackingLabelSelectors networkBinding applicationAwareConfig higherWorkloadDensity
		enableCommonBootImageImport instancetypeConfig CommonInstancetypesDeployment deployVmConsoleProxy
		enableApplicationAwareQuota liveUpdateConfiguration hypervisors roleAggregationStrategy virtualization storage
		networking workloadSources security deployment observability`)

	// The autopilot's annotations, less their prefix: those that write a MachineConfig or KubeletConfig, and those that
	// do not.
	nodeFeatures = strings.Fields(
		`enable-pci-passthrough enable-ksm-zero-only enable-thp-tuning enable-kubelet-performance-settings
		enable-vm-drain-shutdown-inhibitor`)
	otherFeatures = strings.Fields(`enable-mtv enable-metallb enable-korrel8r enable-logging enable-audit-logging
		enable-in-flight-operations enable-kubevirt-metrics-exporter`)
)

type hyperConverged struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		// FeatureGates is a map in v1beta1, and a list in v1.
		FeatureGates json.RawMessage `json:"featureGates"`
	} `json:"spec"`
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{kind} }

// Forecast implements model.Model.
func (Model) Forecast(c model.Change) (r model.Result) {
	for _, h := range model.Decoded[hyperConverged](&c, &r, kind) {
		r.MarkOthersUnknown(h.Edit, inert)
		was, is := h.Was.hasAutopilot(c.Version), h.Is.hasAutopilot(c.Version)
		switch {
		case was && is:
			features(&c, &r, h)
		case is:
			rewrite(&c, &r, h.Edit,
				"the platform autopilot, taken to be the default from 4.23, writes MachineConfigs such as "+swapConfig)
		case was && (c.Assumed || object.ByName(c.Before.MachineConfigs)[swapConfig] != nil):
			r.MarkUnknown(h.Source,
				"%s: the platform autopilot stops. If its MachineConfigs are then deleted, their pools reboot", h)
		}
	}
	return r
}

// hasAutopilot reports whether the autopilot runs. It began as an option, and is taken to be the default from 4.23.
func (h *hyperConverged) hasAutopilot(v mco.Version) bool {
	if h == nil {
		return false
	}
	value := strings.TrimSpace(h.Annotations[autopilot])
	return value != "false" && (value != "" || v.AtLeast(4, 23))
}

// features forecasts a change while the autopilot keeps running.
func features(c *model.Change, r *model.Result, h model.Versions[hyperConverged]) {
	var changed model.Fields
	for _, key := range model.Sorted(slices.AppendSeq(slices.Collect(maps.Keys(h.Was.Annotations)),
		maps.Keys(h.Is.Annotations))) {
		feature, ours := strings.CutPrefix(key, prefix)
		switch was, is := h.Annotation(key); {
		case !ours || was == is || slices.Contains(otherFeatures, feature):
		case key == autopilot:
			// Setting the default explicitly changes nothing, but only if the release is known to have that default.
			if stated := was+is == "true"; !stated || c.Assumed && !c.VersionGiven {
				changed = append(changed, key)
			}
		case slices.Contains(nodeFeatures, feature):
			if was == "true" || is == "true" {
				changed = append(changed, key)
			}
		default:
			r.MarkUnknown(h.Source, "%s: what a change of the annotation %s does to nodes is not modelled", h, key)
		}
	}
	if h.Is.Annotations[prefix+"enable-ksm-zero-only"] == "true" {
		changed = append(changed, h.ChangedSettings().Under("ksmConfiguration", "virtualization.ksmConfiguration")...)
	}
	if h.Was.managesCPUs() != h.Is.managesCPUs() {
		changed = append(changed, "the feature gate CPUManager")
	}
	if len(changed) > 0 {
		rewrite(c, r, h.Edit, changed.Describe()+" what the platform autopilot writes")
	}
}

func (h *hyperConverged) managesCPUs() bool {
	type gate struct {
		Name  string `json:"name"`
		State string `json:"state"`
	}
	var gates []gate
	return json.Unmarshal(h.Spec.FeatureGates, &gates) == nil &&
		slices.ContainsFunc(gates, func(g gate) bool { return g.Name == "CPUManager" && g.State != "Disabled" })
}

// rewrite adds a config change for the workers, and for the masters if they run workloads.
func rewrite(c *model.Change, r *model.Result, e model.Edit, detail string) {
	roles := []string{mco.Worker}
	if slices.ContainsFunc(c.After.Nodes, func(n corev1.Node) bool {
		return metav1.HasLabel(n.ObjectMeta, model.MasterLabel) && metav1.HasLabel(n.ObjectMeta, model.WorkerLabel)
	}) {
		roles = append(roles, mco.Master)
	}
	// Each feature has its own files, units or kernel arguments, and no default policy avoids the reboot for any.
	subject := mco.Subject{Kind: mco.KindOS, Name: "virtualization settings"}
	r.Rewrites = append(r.Rewrites, model.Rewrite{Cause: e, Subject: subject, Detail: detail, Roles: roles})
}
