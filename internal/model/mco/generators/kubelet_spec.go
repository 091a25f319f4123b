package generators

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"dario.cat/mergo"
	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

type kubeletSpec struct {
	KubeletConfig      map[string]json.RawMessage
	LogLevel           *int
	AutoSizingReserved *bool
	TLSSecurityProfile *configv1.TLSSecurityProfile
}

func (s kubeletSpec) raw() []byte {
	// It came from JSON, so it encodes.
	data, _ := json.Marshal(s.KubeletConfig)
	return data
}

// settings decodes as the MCO does: a field that the kubelet lacks is dropped.
func (s kubeletSpec) settings() (kubeletv1.KubeletConfiguration, error) {
	var settings kubeletv1.KubeletConfiguration
	err := json.Unmarshal(s.raw(), &settings)
	return settings, err
}

// sizedResources holds the parts of systemReserved that go into a file of their own, with their defaults.
var sizedResources = map[string]string{"memory": "1Gi", "cpu": "500m", "ephemeral-storage": "1Gi"}

// nodeSizing returns the stand-in for that file, or "" if the object does not write it.
func (s kubeletSpec) nodeSizing() string {
	settings, _ := s.settings() // An object that does not decode is refused.
	sizes, written := map[string]string{}, s.AutoSizingReserved != nil
	for name, fallback := range sizedResources {
		size, given := settings.SystemReserved[name]
		sizes[name], written = cmp.Or(size, fallback), written || given
	}
	if !written {
		return ""
	}
	return predict(sizes, ptr.Deref(s.AutoSizingReserved, false))
}

// kubeletTemplate returns the settings that every modelled release has in every pool. If a setting is missing here, the
// only harm is that a KubeletConfig that repeats it looks like a change.
func kubeletTemplate(latency configv1.WorkerLatencyProfileType) kubeletv1.KubeletConfiguration {
	frequency := map[configv1.WorkerLatencyProfileType]time.Duration{
		configv1.MediumUpdateAverageReaction: configv1.MediumNodeStatusUpdateFrequency,
		configv1.LowUpdateSlowReaction:       configv1.LowNodeStatusUpdateFrequency,
	}[latency]
	return kubeletv1.KubeletConfiguration{
		CgroupRoot: "/", SystemCgroups: "/system.slice", ContainerLogMaxSize: "50Mi",
		MaxPods: 250, PodPidsLimit: new(int64(4096)), KubeAPIQPS: new(int32(50)), KubeAPIBurst: 100,
		EnableSystemLogQuery: new(true), SerializeImagePulls: new(false),
		ProtectKernelDefaults: true, RotateCertificates: true, ServerTLSBootstrap: true,
		NodeStatusUpdateFrequency: metav1.Duration{
			Duration: cmp.Or(frequency, configv1.DefaultNodeStatusUpdateFrequency),
		},
		NodeStatusReportFrequency: metav1.Duration{Duration: 5 * time.Minute},
	}
}

// merged returns the template with the settings in it, as the MCO merges them.
func (s kubeletSpec) merged(latency configv1.WorkerLatencyProfileType) kubeletv1.KubeletConfiguration {
	conf := kubeletTemplate(latency)
	settings, _ := s.settings() // An object that does not decode is refused.
	settings.TypeMeta = metav1.TypeMeta{}
	for name := range sizedResources {
		delete(settings.SystemReserved, name)
	}
	// The merge skips zero values, and the MCO works around that for this one field.
	conf.ProtectKernelDefaults = string(s.KubeletConfig["protectKernelDefaults"]) != "false"
	// Two values of one struct always merge.
	_ = mergo.Merge(&conf, settings, mergo.WithOverride)
	return conf
}

// kubeletConf returns the stand-in for kubelet.conf. With a nil spec, it is the one in the pool's stock configs.
func kubeletConf(defaults kubeletDefaults, spec *kubeletSpec) string {
	if spec == nil {
		return predict(defaults, kubeletTemplate(defaults.latency))
	}
	conf := spec.merged(defaults.latency)
	// From 5.0 an empty path switches static pods off.
	if path, given := spec.KubeletConfig["staticPodPath"]; given {
		return predict(defaults, conf, path) + nonDefaults(conf, defaults.latency)
	}
	return predict(defaults, conf) + nonDefaults(conf, defaults.latency)
}

// nonDefaults prints the settings that differ from the template, and a few that every real file has, so that a stand-in
// can be compared with a real file. It returns "" if nothing differs.
func nonDefaults(conf kubeletv1.KubeletConfiguration, latency configv1.WorkerLatencyProfileType) string {
	var fields [2]map[string]json.RawMessage
	for i, c := range []kubeletv1.KubeletConfiguration{conf, kubeletTemplate(latency)} {
		data, _ := json.Marshal(c) // An API type encodes, and decodes again.
		_ = json.Unmarshal(data, &fields[i])
	}
	if reflect.DeepEqual(fields[0], fields[1]) {
		return ""
	}
	var text strings.Builder
	text.WriteString("cgroupDriver: systemd\nclusterDomain: cluster.local\n") // No KubeletConfig may set these.
	always := []string{"containerLogMaxSize", "maxPods", "podPidsLimit"}
	for _, name := range slices.Sorted(maps.Keys(fields[0])) {
		if value := fields[0][name]; slices.Contains(always, name) || !slices.Equal(value, fields[1][name]) {
			text.WriteString(name + ": " + string(value) + "\n")
		}
	}
	return text.String()
}

func (m *model) kubeletRefusal(object *unstructured.Unstructured, pools []*mcfgv1.MachineConfigPool) string {
	spec, v := specOf[kubeletSpec](m, object), m.in.Version
	settings, err := spec.settings()
	if err != nil {
		return fmt.Sprintf("its kubeletConfig cannot be read: %v", err)
	}
	_, namesPodPath := spec.KubeletConfig["staticPodPath"]
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"cgroupDriver", settings.CgroupDriver != ""},
		{"clusterDNS", len(settings.ClusterDNS) > 0},
		{"clusterDomain", settings.ClusterDomain != ""},
		{"featureGates", len(settings.FeatureGates) > 0},
		{
			"staticPodPath",
			settings.StaticPodPath != "" ||
				namesPodPath && v.AtLeast(5, 0) && slices.ContainsFunc(pools, isControlPlane),
		},
		{"failSwapOn", settings.FailSwapOn != nil && v.AtLeast(4, 21)},
		{"memorySwap.swapBehavior", settings.MemorySwap.SwapBehavior != "" && v.AtLeast(4, 21)},
	} {
		if field.set {
			return field.name + " may not be set; take it out"
		}
	}
	lowestLevel := 1
	if v.AtLeast(4, 22) {
		lowestLevel = 0
	}
	switch level, reserved := ptr.Deref(spec.LogLevel, lowestLevel), settings.SystemReservedCgroup; {
	case level < lowestLevel || level > 10:
		return fmt.Sprintf("logLevel must be from %d to 10", lowestLevel)
	case len(settings.SystemReserved) > 0 && ptr.Deref(spec.AutoSizingReserved, false):
		return "autoSizingReserved and systemReserved exclude each other; take one out"
	case v.AtLeast(4, 22) && reserved != "" && settings.ReservedSystemCPUs == "" &&
		reserved != cmp.Or(settings.SystemCgroups, "/system.slice"):
		return "systemReservedCgroup must be the same as systemCgroups"
	}
	return ""
}

func isControlPlane(pool *mcfgv1.MachineConfigPool) bool {
	const label = "node-role.kubernetes.io/master"
	nodes := ptr.Deref(pool.Spec.NodeSelector, metav1.LabelSelector{})
	_, labelled := nodes.MatchLabels[label]
	return pool.Name == mco.Master || pool.Name == mco.Arbiter || labelled ||
		slices.ContainsFunc(nodes.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
			return r.Key == label &&
				(r.Operator == metav1.LabelSelectorOpExists || r.Operator == metav1.LabelSelectorOpIn)
		})
}
