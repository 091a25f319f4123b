package generators

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

const cgroupV1 = "v1"

// Admit returns why the release's schema refuses the object, or nil. live is the object as the cluster has it, or nil.
// It checks the values that affect nodes, and leaves a spec that cannot be read for Apply to report.
func Admit(v mco.Version, live, object *unstructured.Unstructured) error {
	err := checkSchema(v, object)
	// The API server ratchets validation: it accepts an error that the live object already has.
	if err != nil && live != nil && fmt.Sprint(checkSchema(v, live)) == err.Error() {
		err = nil
	}
	if object.GetKind() == "FeatureGate" && live != nil {
		was, _ := decodeSpec[configv1.FeatureGateSpec](live)
		is, _ := decodeSpec[configv1.FeatureGateSpec](object)
		if strings.HasSuffix(string(was.FeatureSet), "NoUpgrade") && is.FeatureSet != was.FeatureSet {
			return fmt.Errorf("the featureSet %s can never be changed", was.FeatureSet)
		}
	}
	return err
}

func checkSchema(v mco.Version, object *unstructured.Unstructured) error {
	switch object.GetKind() {
	case "Node":
		spec, _ := decodeSpec[configv1.NodeSpec](object)
		modes := []configv1.CgroupMode{configv1.CgroupModeV2}
		if !v.AtLeast(4, 19) {
			modes = append(modes, cgroupV1)
		}
		return cmp.Or(oneOf("cgroupMode", spec.CgroupMode, modes...),
			oneOf("workerLatencyProfile", spec.WorkerLatencyProfile,
				configv1.DefaultUpdateDefaultReaction, configv1.MediumUpdateAverageReaction,
				configv1.LowUpdateSlowReaction))
	case "APIServer", "KubeletConfig":
		spec, _ := decodeSpec[struct{ TLSSecurityProfile struct{ Type string } }](object)
		return oneOf("tlsSecurityProfile.type", spec.TLSSecurityProfile.Type, "Old", "Intermediate", "Modern", "Custom")
	case "FeatureGate":
		spec, _ := decodeSpec[configv1.FeatureGateSpec](object)
		return oneOf("featureSet", spec.FeatureSet, "TechPreviewNoUpgrade", "DevPreviewNoUpgrade", "CustomNoUpgrade",
			"LatencySensitive", "OKD")
	case "Image":
		spec, _ := decodeSpec[configv1.ImageSpec](object)
		return checkRegistrySources(v, spec.RegistrySources)
	case "ImageDigestMirrorSet", "ImageTagMirrorSet":
		spec, _ := decodeSpec[mirrorSpec](object)
		for _, rule := range spec.rules(IDOf(object)) {
			policy := oneOf("mirrorSourcePolicy", rule.MirrorSourcePolicy, configv1.NeverContactSource,
				configv1.AllowContactingSource)
			if err := cmp.Or(rule.checkNames(), policy); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkRegistrySources(v mco.Version, sources configv1.RegistrySources) error {
	if v.AtLeast(4, 19) && sources.AllowedRegistries != nil && sources.BlockedRegistries != nil {
		return errors.New("only one of allowedRegistries and blockedRegistries may be set")
	}
	for _, scope := range slices.Concat(sources.InsecureRegistries, sources.BlockedRegistries,
		sources.AllowedRegistries) {
		if v.AtLeast(5, 0) && !isScope(scope) {
			return notAScope("registry", scope)
		}
	}
	return nil
}

func (r mirrorRule) checkNames() error {
	if !isScope(r.Source) {
		return notAScope("source", r.Source)
	}
	for _, mirror := range r.Mirrors {
		if !repository.MatchString(mirror) {
			return notAScope("mirror", mirror)
		}
	}
	return nil
}

func notAScope(what, text string) error {
	return fmt.Errorf("the %s %q must be host[:port][/path], without a scheme, tag or digest", what, text)
}

// oneOf returns an error unless the value is empty or one of the choices.
func oneOf[T ~string](field string, value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %q, and must be one of %q", field, value, choices)
}

// WrongType describes an error from decoding a value of the wrong type, which any schema refuses. It returns "" for
// other errors.
func WrongType(err error) string {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return ""
	}
	wanted := "a number"
	switch wrong.Type.Kind() {
	case reflect.String:
		wanted = "a string"
	case reflect.Bool:
		wanted = "true or false"
	case reflect.Slice:
		wanted = "a list"
	case reflect.Map, reflect.Struct:
		wanted = "a mapping"
	}
	return fmt.Sprintf("%s must be %s", wrong.Field, wanted)
}
