package machineconfig

import (
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	operatorv1alpha1 "github.com/openshift/api/operator/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// generatorTypes holds the full API types of the generators, of which the model reads only some fields.
var generatorTypes = map[string]func() any{
	"APIServer":                func() any { return &configv1.APIServer{} },
	"FeatureGate":              func() any { return &configv1.FeatureGate{} },
	"Image":                    func() any { return &configv1.Image{} },
	"ImageContentSourcePolicy": func() any { return &operatorv1alpha1.ImageContentSourcePolicy{} },
	"ImageDigestMirrorSet":     func() any { return &configv1.ImageDigestMirrorSet{} },
	"ImageTagMirrorSet":        func() any { return &configv1.ImageTagMirrorSet{} },
	"Node":                     func() any { return &configv1.Node{} },
	"Proxy":                    func() any { return &configv1.Proxy{} },
	"KubeletConfig":            func() any { return &mcfgv1.KubeletConfig{} },
	"ContainerRuntimeConfig":   func() any { return &mcfgv1.ContainerRuntimeConfig{} },
}

// Admit implements model.Admitter.
func (Model) Admit(c model.Change, e model.Edit) (r model.Result) {
	if !e.Changes() {
		return r
	}
	if !e.Generates() {
		if err := validate(c.Version, e); err != nil {
			r.Refuse(e.Source, "%v", err)
		}
		return r
	}
	// The base is not checked: the cluster is assumed to have admitted it, perhaps in an earlier release.
	if err := generators.Admit(c.Version, e.Live, e.After); err != nil && !c.Replay {
		r.Refuse(e.Source, "OpenShift %s refuses %s: %v", c.Version, e, err)
	} else if empty := generatorTypes[e.Kind]; empty != nil {
		// The generator itself reports any other spec that it cannot read.
		fields, err := object.DecodeValue(object.Settings(e.File), empty())
		if wrong := generators.WrongType(err); wrong != "" && !c.Replay {
			r.Refuse(e.Source, "OpenShift refuses %s: %s", e, wrong)
		}
		r.MarkFieldsUnknown(e, fields, e.Live)
	}
	return r
}

func validate(version mco.Version, e model.Edit) error {
	switch {
	case cluster.MachineConfigPools.Includes(e.ID):
		pool, err := model.Decode[mcfgv1.MachineConfigPool](e.After)
		if err != nil {
			return err
		}
		for _, selector := range []*metav1.LabelSelector{pool.Spec.MachineConfigSelector, pool.Spec.NodeSelector} {
			if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
				return fmt.Errorf("MachineConfigPool %s has a selector that cannot work: %w", pool.Name, err)
			}
		}
		return mco.AdmitPool(version, pool)
	case cluster.MachineConfigurations.Includes(e.ID):
		configuration, err := model.Decode[operatorv1.MachineConfiguration](e.After)
		if err != nil {
			return err
		}
		if err := mco.ValidatePolicy(configuration.Spec.NodeDisruptionPolicy); err != nil {
			return fmt.Errorf("the cluster refuses the nodeDisruptionPolicy, and the present one stays: %w", err)
		}
	}
	return nil
}
