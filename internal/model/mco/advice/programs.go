package advice

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// refusal returns the program, the kubelet or CRI-O, that reads the file, and why it rejects it, or "" if it does not.
//
// This uses the kubelet's real types and CRI-O's real TOML parser. The rules for registries and image policies are
// reimplemented, as containers/image reads the first only from disk, and needs the signing libraries for the second.
func refusal(file string, data []byte) (program, fault string) {
	switch {
	case file == mco.KubeletConf && tooComplex(data):
		return "the kubelet", "it has over a million settings; use a KubeletConfig instead"
	case file == mco.ImagePolicy && tooComplex(data):
		return "CRI-O", "it has over a million entries; use a ClusterImagePolicy instead"
	case file == mco.KubeletConf:
		var conf kubeletv1.KubeletConfiguration
		if yaml.Unmarshal(data, &conf) != nil || conf.Kind != "KubeletConfiguration" {
			return "the kubelet", "it is no KubeletConfiguration; use a KubeletConfig instead"
		}
		return "the kubelet", strings.Join(generators.KubeletFaults(conf), "; ")
	case file == mco.ImagePolicy:
		return "CRI-O", policyFault(data)
	case isRegistries(file):
		return "CRI-O", registriesFault(data, file != mco.RegistriesConf)
	case isCRIO(file):
		return "CRI-O", crioFault(data)
	case file == "/etc/containers/storage.conf":
		return "CRI-O", tomlFault(data, &struct{}{}, "containers-storage.conf")
	}
	return "", ""
}

func tooComplex(data []byte) bool {
	_, err := object.CheckWeight(data)
	return err != nil
}

func isRegistries(file string) bool {
	return file == mco.RegistriesConf || path.Dir(file) == mco.RegistriesConf+".d" && path.Ext(file) == ".conf"
}

func isCRIO(file string) bool {
	return path.Dir(file) == mco.CRIOConfDir || file == "/etc/crio/crio.conf"
}

func tomlFault[T any](data []byte, into *T, manual string) string {
	err := toml.Unmarshal(data, into)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return fmt.Sprintf("it is not valid TOML; fix line %d", syntax.Position.Line)
	}
	if err != nil {
		return "a value in it has the wrong type; see " + manual + "(5)"
	}
	return ""
}

func policyFault(data []byte) string {
	type requirements []struct{ Type string }
	var policy struct {
		Default    requirements
		Transports map[string]map[string]requirements
	}
	var members map[string]json.RawMessage
	err := errors.Join(json.Unmarshal(data, &policy), json.Unmarshal(data, &members))
	delete(members, "transports")
	if err != nil || len(members) != 1 || members["default"] == nil || len(policy.Default) == 0 {
		return `it must be JSON with a list under "default", and beside that only "transports"; ` +
			`use a ClusterImagePolicy instead`
	}
	lists := []requirements{policy.Default}
	for _, scopes := range policy.Transports {
		lists = slices.AppendSeq(lists, maps.Values(scopes))
	}
	types := []string{"insecureAcceptAnything", "reject", "signedBy", "signedBaseLayer", "sigstoreSigned"}
	for _, list := range lists {
		if len(list) == 0 || slices.ContainsFunc(list, func(r struct{ Type string }) bool {
			return !slices.Contains(types, r.Type)
		}) {
			return "each list needs requirements, of the types " + strings.Join(types, ", ")
		}
	}
	return ""
}

// crioRuntime holds the settings under [crio.runtime] that users most often write.
type crioRuntime struct {
	PidsLimit      int64    `toml:"pids_limit"`
	LogSizeMax     int64    `toml:"log_size_max"`
	LogLevel       string   `toml:"log_level"`
	DefaultRuntime string   `toml:"default_runtime"`
	InfraCPUs      string   `toml:"infra_ctr_cpuset"`
	SELinux        bool     `toml:"selinux"`
	Ulimits        []string `toml:"default_ulimits"`
	Capabilities   []string `toml:"default_capabilities"`
	Sysctls        []string `toml:"default_sysctls"`
	Environment    []string `toml:"default_env"`
	Hooks          []string `toml:"hooks_dir"`
	Devices        []string `toml:"allowed_devices"`
}

var ulimit = regexp.MustCompile(`^[a-z]+=[-+]?\d+(:[-+]?\d+)?$`)

func crioFault(data []byte) string {
	var conf struct{ CRIO struct{ Runtime crioRuntime } }
	if fault := tomlFault(data, &conf, "crio.conf"); fault != "" {
		return fault
	}
	switch runtime := conf.CRIO.Runtime; {
	case !slices.Contains([]string{"", "fatal", "panic", "error", "warn", "warning", "info", "debug", "trace"},
		strings.ToLower(runtime.LogLevel)):
		return "log_level must be one of fatal, panic, error, warn, info, debug and trace"
	case runtime.LogSizeMax > 0 && runtime.LogSizeMax < 8192:
		return "log_size_max must be negative, or 8192 or more"
	case slices.ContainsFunc(runtime.Ulimits, func(limit string) bool { return !ulimit.MatchString(limit) }):
		return "write each of default_ulimits as name=soft:hard, with numbers"
	}
	return ""
}

// misplacedKey returns a well-known setting that is under the wrong table, and where it belongs.
func misplacedKey(file string, data []byte) (key, place string) {
	if !isCRIO(file) && !isRegistries(file) {
		return "", ""
	}
	// Invalid TOML is reported by refusal.
	meta, _ := toml.Decode(string(data), &struct{}{})
	for _, parts := range meta.Keys() {
		name, table := parts[len(parts)-1], parts[:len(parts)-1].String()
		switch {
		case isRegistries(file) && table != "" &&
			(name == "unqualified-search-registries" || name == "short-name-mode"):
			return name, "above the first table"
		case isCRIO(file) && !strings.HasPrefix(table, "crio.runtime") && slices.Contains(runtimeKeys, name):
			return name, "under [crio.runtime]"
		}
	}
	return "", ""
}

var runtimeKeys = strings.Fields("pids_limit log_size_max log_level default_runtime infra_ctr_cpuset default_ulimits " +
	"default_capabilities default_sysctls hooks_dir")

func registriesFault(data []byte, dropin bool) string {
	const manual = "containers-registries.conf"
	var rest struct {
		V1            struct{ Search, Insecure, Block struct{ Registries []string } } `toml:"registries"`
		ShortNameMode string                                                          `toml:"short-name-mode"`
		Aliases       map[string]string
		Registry      []struct {
			PullFromMirror string `toml:"pull-from-mirror"`
		}
	}
	var v2 mco.Registries
	if fault := cmp.Or(tomlFault(data, &rest, manual), tomlFault(data, &v2, manual)); fault != "" {
		return fault
	}
	// An empty list counts as set.
	isV1 := rest.V1.Search.Registries != nil || rest.V1.Insecure.Registries != nil || rest.V1.Block.Registries != nil
	switch {
	case isV1 &&
		(dropin || v2.Search != nil || v2.Registries != nil || rest.ShortNameMode != "" || rest.Aliases != nil):
		return "the v1 format cannot be mixed with v2, nor used in a drop-in; rewrite the [registries.*] tables " +
			"as [[registry]]"
	case slices.ContainsFunc(slices.Concat(v2.Search, rest.V1.Search.Registries), func(name string) bool {
		return !generators.IsHost(name)
	}):
		return "each search registry must be host[:port], without a scheme or path"
	case !slices.Contains([]string{"", "enforcing", "permissive", "disabled"}, rest.ShortNameMode):
		return "short-name-mode must be enforcing, permissive or disabled"
	}
	first := map[string]mco.Registry{}
	for i, registry := range v2.Registries {
		location := cmp.Or(registry.Location, registry.Prefix)
		if other, seen := first[location]; seen &&
			(other.Insecure != registry.Insecure || other.Blocked != registry.Blocked) {
			return "two [[registry]] tables with one location differ in insecure or blocked; give both the same"
		}
		if first[location] = registry; rest.Registry[i].PullFromMirror != "" {
			return "pull-from-mirror belongs under [[registry.mirror]]; move it"
		}
		if fault := registryFault(registry); fault != "" {
			return fault
		}
	}
	return ""
}

func registryFault(registry mco.Registry) string {
	switch wildcard := strings.HasPrefix(registry.Prefix, "*."); {
	case registry.Location == "" && !wildcard, strings.Contains(registry.Location+registry.Prefix, "://"):
		return "each registry needs a location, without a scheme"
	case wildcard && strings.ContainsAny(registry.Prefix, "/@:"):
		return "write a wildcard prefix as *.example.com, without a port or path"
	}
	for _, mirror := range registry.Mirrors {
		switch {
		case mirror.Location == "" || strings.Contains(mirror.Location, "://"):
			return "each mirror needs a location, without a scheme"
		case registry.MirrorByDigestOnly && mirror.PullFromMirror != "":
			return "mirror-by-digest-only and pull-from-mirror exclude each other; keep the second"
		case !slices.Contains([]string{"", "all", mco.DigestOnly, mco.TagOnly}, mirror.PullFromMirror):
			return "pull-from-mirror must be all, digest-only or tag-only"
		}
	}
	return ""
}
