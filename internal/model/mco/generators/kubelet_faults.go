package generators

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/node/util/sysctl"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/cpuset"
	"k8s.io/utils/ptr"
)

var evictionSignals = append([]string{
	"imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree", "allocatableMemory.available",
	"pid.available",
}, defaultHardSignals...)

// KubeletFaults returns the reasons why the kubelet of every release fails to start with the settings. The checks are
// reimplemented here, as the kubelet's own are in no module that can be imported.
func KubeletFaults(s kubeletv1.KubeletConfiguration) []string {
	faults := slices.Concat(evictionFaults(s), resourceFaults(s), choiceFaults(s), rangeFaults(s), cgroupFaults(s),
		memoryFaults(s))
	slices.Sort(faults)
	return faults
}

func evictionFaults(s kubeletv1.KubeletConfiguration) []string {
	var faults []string
	for field, thresholds := range map[string]map[string]string{
		"evictionHard": s.EvictionHard, "evictionSoft": s.EvictionSoft,
	} {
		for signal, value := range thresholds {
			switch {
			case !slices.Contains(evictionSignals, signal):
				faults = append(faults, fmt.Sprintf("%s has no signal %s", field, signal))
			case !isThreshold(value):
				faults = append(faults,
					fmt.Sprintf("%s of %s must be a quantity above 0 or a percentage", signal, field))
			case field == "evictionSoft" && s.EvictionSoftGracePeriod[signal] == "" && value != "0%" && value != "100%":
				faults = append(faults,
					fmt.Sprintf("%s of evictionSoft needs an entry in evictionSoftGracePeriod", signal))
			}
		}
	}
	for signal, period := range s.EvictionSoftGracePeriod {
		if length, err := time.ParseDuration(period); err != nil || length < 0 ||
			!slices.Contains(evictionSignals, signal) {
			faults = append(faults,
				fmt.Sprintf("%s of evictionSoftGracePeriod must be a signal with a duration, such as 1m30s", signal))
		}
	}
	for signal, value := range s.EvictionMinimumReclaim {
		if !isQuantity(value) && (!isThreshold(value) || value == "0%") || !slices.Contains(evictionSignals, signal) {
			faults = append(faults,
				fmt.Sprintf("%s of evictionMinimumReclaim must be a signal with a quantity or a percentage", signal))
		}
	}
	return faults
}

func isThreshold(value string) bool {
	if number, ok := strings.CutSuffix(value, "%"); ok {
		share, err := strconv.ParseFloat(number, 32)
		return err == nil && share >= 0 && share <= 100
	}
	quantity, err := resource.ParseQuantity(value)
	return err == nil && quantity.Sign() > 0
}

func isQuantity(value string) bool {
	quantity, err := resource.ParseQuantity(value)
	return err == nil && quantity.Sign() >= 0
}

func resourceFaults(s kubeletv1.KubeletConfiguration) []string {
	var faults []string
	for field, reserved := range map[string]map[string]string{
		"systemReserved": s.SystemReserved, "kubeReserved": s.KubeReserved,
	} {
		for name, value := range reserved {
			if !slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pid"}, name) {
				faults = append(faults,
					fmt.Sprintf("%s takes cpu, memory, ephemeral-storage and pid, and not %s", field, name))
			} else if value != "" && !isQuantity(value) {
				faults = append(faults, fmt.Sprintf("%s of %s must be a quantity, such as 500m or 2Gi", name, field))
			}
		}
	}
	if s.ContainerLogMaxSize != "" && !isQuantity(s.ContainerLogMaxSize) {
		faults = append(faults, "containerLogMaxSize must be a quantity, such as 50Mi")
	}
	if ptr.Deref(s.ContainerLogMaxFiles, 2) < 2 {
		faults = append(faults, "containerLogMaxFiles must be 2 or more")
	}
	if low, high := ptr.Deref(s.ImageGCLowThresholdPercent, 80),
		ptr.Deref(s.ImageGCHighThresholdPercent, 85); low >= high || high > 100 {
		faults = append(faults,
			fmt.Sprintf(
				"imageGCHighThresholdPercent, %d, must be above imageGCLowThresholdPercent, %d, and at most 100", high,
				low))
	}
	if s.ShutdownGracePeriodCriticalPods.Duration > s.ShutdownGracePeriod.Duration {
		faults = append(faults, "shutdownGracePeriodCriticalPods must be no longer than shutdownGracePeriod")
	}
	return faults
}

func choiceFaults(s kubeletv1.KubeletConfiguration) []string {
	var faults []string
	for _, err := range []error{
		oneOf("cpuManagerPolicy", s.CPUManagerPolicy, "none", "static"),
		oneOf("memoryManagerPolicy", s.MemoryManagerPolicy, "None", "Static"),
		oneOf("topologyManagerPolicy", s.TopologyManagerPolicy, "none", "best-effort", "restricted",
			"single-numa-node"),
		oneOf("topologyManagerScope", s.TopologyManagerScope, "container", "pod"),
		oneOf("hairpinMode", s.HairpinMode, "promiscuous-bridge", "hairpin-veth", "none"),
	} {
		if err != nil {
			faults = append(faults, err.Error())
		}
	}
	if len(s.CPUManagerPolicyOptions) > 0 && cmp.Or(s.CPUManagerPolicy, "none") == "none" {
		faults = append(faults, "cpuManagerPolicyOptions need the cpuManagerPolicy static")
	}
	for _, name := range s.AllowedUnsafeSysctls {
		if namespace, _, _ := sysctl.GetNamespace(name); namespace == sysctl.UnknownNamespace {
			faults = append(faults,
				fmt.Sprintf("%s in allowedUnsafeSysctls is not namespaced, and belongs in a Tuned", name))
		}
	}
	return faults
}

func rangeFaults(s kubeletv1.KubeletConfiguration) []string {
	var faults []string
	for field, value := range map[string]int32{
		"maxPods": s.MaxPods, "podsPerCore": s.PodsPerCore, "kubeAPIQPS": ptr.Deref(s.KubeAPIQPS, 0),
		"kubeAPIBurst":   s.KubeAPIBurst,
		"eventRecordQPS": ptr.Deref(s.EventRecordQPS, 0), "eventBurst": s.EventBurst,
		"registryPullQPS": ptr.Deref(s.RegistryPullQPS, 0),
		"registryBurst":   s.RegistryBurst, "imageGCLowThresholdPercent": ptr.Deref(s.ImageGCLowThresholdPercent, 0),
	} {
		if value < 0 {
			faults = append(faults, field+" may not be negative")
		}
	}
	pulls, oldest := ptr.Deref(s.MaxParallelImagePulls, 1), s.ImageMaximumGCAge.Duration
	for fault, applies := range map[string]bool{
		"maxParallelImagePulls must be 1 or more": pulls < 1,
		"maxParallelImagePulls above 1 needs serializeImagePulls to be false": pulls > 1 &&
			ptr.Deref(s.SerializeImagePulls, false),
		"imageMaximumGCAge must be longer than imageMinimumGCAge": oldest != 0 &&
			oldest <= cmp.Or(s.ImageMinimumGCAge.Duration, 2*time.Minute),
		"shutdownGracePeriod must be 1s or more": s.ShutdownGracePeriod.Duration !=
			0 && s.ShutdownGracePeriod.Duration < time.Second,
		"shutdownGracePeriod and shutdownGracePeriodByPodPriority exclude each other": s.ShutdownGracePeriod.Duration >
			0 && len(s.ShutdownGracePeriodByPodPriority) > 0,
		"memoryThrottlingFactor must be above 0 and at most 1": ptr.Deref(
			s.MemoryThrottlingFactor, 1) <= 0 || ptr.Deref(s.MemoryThrottlingFactor, 1) > 1,
	} {
		if applies {
			faults = append(faults, fault)
		}
	}
	return faults
}

func cgroupFaults(s kubeletv1.KubeletConfiguration) []string {
	var faults []string
	cgroups := map[string]string{"system-reserved": s.SystemReservedCgroup, "kube-reserved": s.KubeReservedCgroup}
	for _, enforced := range s.EnforceNodeAllocatable {
		reservation := strings.TrimSuffix(enforced, "-compressible")
		switch cgroup, known := cgroups[reservation]; {
		case enforced == "pods", enforced == "none" && len(s.EnforceNodeAllocatable) == 1:
		case !known:
			faults = append(faults,
				"enforceNodeAllocatable takes pods, system-reserved and kube-reserved, or none alone")
		case cgroup == "":
			faults = append(faults, fmt.Sprintf("%s in enforceNodeAllocatable needs %sReservedCgroup", enforced,
				strings.TrimSuffix(reservation, "-reserved")))
		}
	}
	if _, err := cpuset.Parse(s.ReservedSystemCPUs); err != nil {
		faults = append(faults, "reservedSystemCPUs must be a list of CPUs, such as 0-1,8")
	}
	if s.ReservedSystemCPUs != "" && s.KubeReservedCgroup != "" {
		faults = append(faults, "reservedSystemCPUs and kubeReservedCgroup exclude each other")
	}
	return faults
}

// memoryFaults checks that reservedMemory has the total that the Static policy needs, if the settings give all terms.
func memoryFaults(s kubeletv1.KubeletConfiguration) []string {
	if s.MemoryManagerPolicy != "Static" {
		return nil
	}
	if len(s.ReservedMemory) == 0 {
		return []string{"the memoryManagerPolicy Static needs reservedMemory"}
	}
	hard := "100Mi"
	if len(s.EvictionHard) > 0 && !ptr.Deref(s.MergeDefaultEvictionSettings, false) {
		hard = "0"
	}
	var want, got resource.Quantity
	for _, term := range []string{
		s.SystemReserved["memory"], cmp.Or(s.KubeReserved["memory"], "0"),
		cmp.Or(s.EvictionHard["memory.available"], hard),
	} {
		size, err := resource.ParseQuantity(term)
		if err != nil {
			return nil
		}
		want.Add(size)
	}
	for _, node := range s.ReservedMemory {
		got.Add(node.Limits[corev1.ResourceMemory])
	}
	if got.Cmp(want) != 0 {
		return []string{
			fmt.Sprintf("reservedMemory must add up to %s, the memory of systemReserved, kubeReserved and evictionHard",
				&want),
		}
	}
	return nil
}
