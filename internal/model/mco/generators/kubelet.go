package generators

import (
	"fmt"
	"reflect"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	kubeletLogging = "/etc/systemd/system/kubelet.service.d/20-logging.conf"
	nodeSizing     = "/etc/node-sizing-enabled.env"
	metricsProxy   = "/etc/kubernetes/manifests/criometricsproxy.yaml"

	// Name formats, by pool, of the stock configs that contain kubelet.conf. A KubeletConfig overrides them.
	templateLayer = "01-%s-kubelet"
	nodeLayer     = "97-%s-generated-kubelet"
	featureLayer  = "98-%s-generated-kubelet"
)

// kubeletDefaults holds the cluster's settings that go into a pool's kubelet.conf. Defaults are left zero.
type kubeletDefaults struct {
	// Template names the built-in pool whose kubelet.conf is the starting point.
	Template string
	TLS      *configv1.TLSSecurityProfile
	Gates    configv1.FeatureGateSelection
	latency  configv1.WorkerLatencyProfileType
}

var kubeletDefaultIDs = []object.ID{clusterID("APIServer"), clusterID("Node"), clusterID("FeatureGate")}

func (m *model) kubeletDefaults(pool string) kubeletDefaults {
	d := kubeletDefaults{
		Template: pool,
		TLS:      effectiveTLS(specOf[configv1.APIServerSpec](m, m.objects[clusterID("APIServer")]).TLSSecurityProfile),
		Gates:    specOf[configv1.FeatureGateSpec](m, m.objects[clusterID("FeatureGate")]).FeatureGateSelection,
	}
	if mco.IsCustom(pool) {
		d.Template = mco.Worker
	}
	if pool == mco.Worker {
		d.latency = m.latency()
	}
	return d
}

func (m *model) latency() configv1.WorkerLatencyProfileType {
	if profile := specOf[configv1.NodeSpec](m,
		m.objects[clusterID("Node")]).WorkerLatencyProfile; profile != configv1.DefaultUpdateDefaultReaction {
		return profile
	}
	return ""
}

// effectiveTLS reduces a profile to the fields that determine the ciphers. It returns nil for the default profile.
func effectiveTLS(profile *configv1.TLSSecurityProfile) *configv1.TLSSecurityProfile {
	switch {
	case profile == nil, profile.Type == "", profile.Type == configv1.TLSProfileIntermediateType:
		return nil
	case profile.Type == configv1.TLSProfileCustomType:
		return &configv1.TLSSecurityProfile{Type: profile.Type, Custom: profile.Custom}
	}
	return &configv1.TLSSecurityProfile{Type: profile.Type}
}

// kubelet models kubelet.conf, which up to four layers of configs each write whole.
func (m *model) kubelet() {
	// Any change to the spec of one of these makes the MCO resync every pool and KubeletConfig.
	var trigger object.ID
	for _, id := range kubeletDefaultIDs {
		if m.past != nil && m.specChanged(id) && (id.Kind != "APIServer" || m.in.Version.KubeletFollowsAPIServer()) {
			trigger = id
		}
	}
	m.numbered(numberedKind{
		kind: "KubeletConfig", stem: "kubelet", refusal: m.kubeletRefusal, fill: m.fillKubelet,
		createsMissing: trigger != object.ID{},
		outdated: m.past != nil &&
			!reflect.DeepEqual(m.past.kubeletDefaults(mco.Worker).Gates, m.kubeletDefaults(mco.Worker).Gates),
	})
	for i := range m.pools {
		m.kubeletLayers(m.pools[i].Name, trigger)
	}
	if m.past == nil {
		return
	}
	if was, is := m.past.latency(), m.latency(); was+is == configv1.LowUpdateSlowReaction {
		m.warn(codeGenerated, clusterID("Node"), "jumps between the latency profiles Default and "+
			"LowUpdateSlowReaction. The Machine Config Operator skips that, "+
			"so the reboot comes whenever it next restarts; go by way of MediumUpdateAverageReaction")
	}
}

func (m *model) kubeletLayers(pool string, trigger object.ID) {
	defaults := m.kubeletDefaults(pool)
	if !m.in.Version.KubeletFollowsAPIServer() {
		defaults.TLS = nil
	}
	layer := func(format string, conf file) *draft {
		d := m.draft(fmt.Sprintf(format, pool), pool, kubeletDefaultIDs...)
		d.stock, d.files[mco.KubeletConf] = true, conf
		return d
	}
	text := kubeletConf(defaults, nil)
	if mco.IsCustom(pool) {
		// A custom pool has no layers of its own until the MCO next resyncs the pools.
		gets := trigger != object.ID{} && (m.past.objects[trigger] != nil || m.past.hasPool(pool))
		for _, format := range []string{nodeLayer, featureLayer} {
			written := gets && m.live[fmt.Sprintf(format, mco.Worker)] != nil
			layer(format, file{text: text, ifPresent: !written}).forceWrite = written
		}
		return
	}
	template := layer(templateLayer, file{text: predict(templateLayer, defaults.TLS)})
	template.files[metricsProxy] = file{text: predict(defaults.TLS)}
	layer(featureLayer, file{text: text, ifPresent: defaults.Gates.FeatureSet == configv1.Default})
	node := layer(nodeLayer, file{text: text, ifPresent: defaults.latency == ""})
	node.kernelArguments = []string{"systemd.unified_cgroup_hierarchy=1", `cgroup_no_v1="all"`}
	if specOf[configv1.NodeSpec](m, m.objects[clusterID("Node")]).CgroupMode == cgroupV1 {
		node.kernelArguments = []string{
			"systemd.unified_cgroup_hierarchy=0", "systemd.legacy_systemd_cgroup_controller=1",
		}
	}
}

func (m *model) fillKubelet(obj *unstructured.Unstructured, pool string, d *draft) {
	spec, defaults := specOf[kubeletSpec](m, obj), m.kubeletDefaults(pool)
	d.inherits = defaults.latency != "" || defaults.TLS != nil && spec.TLSSecurityProfile == nil
	if spec.TLSSecurityProfile != nil {
		defaults.TLS = effectiveTLS(spec.TLSSecurityProfile)
	}
	d.ids = append(d.ids, kubeletDefaultIDs...)
	d.files[mco.KubeletConf] = file{text: kubeletConf(defaults, &spec)}
	if spec.LogLevel != nil {
		d.files[kubeletLogging] = file{text: predict(spec.LogLevel)}
	}
	if text := spec.nodeSizing(); text != "" {
		d.files[nodeSizing] = file{text: text}
	}
	m.checkKubelet(IDOf(obj), spec, d)
}
