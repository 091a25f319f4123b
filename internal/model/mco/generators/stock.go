package generators

import (
	"fmt"

	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

const stockRegistries = "unqualified-search-registries = ['registry.access.redhat.com', 'docker.io']\n"

// Stock returns configs with a new cluster's kubelet.conf and registries.conf, for use when there is no real cluster.
func Stock(v mco.Version) []mcfgv1.MachineConfig {
	m := newModel(&change{Input: Input{Version: v}}, nil, mco.StockPools(), nil)
	var configs []mcfgv1.MachineConfig
	add := func(name, pool, path, text string) {
		config, file := newDraft(pool).newConfig(name), newFile(path, []byte(text))
		file.Mode = new(0o644)
		ignition := ign.Config{
			Ignition: ign.Ignition{Version: v.IgnitionVersion()}, Storage: ign.Storage{Files: []ign.File{file}},
		}
		config.Spec.Config = runtime.RawExtension{Raw: mco.MarshalIgnition(ignition)}
		configs = append(configs, config)
	}
	for _, pool := range m.builtIn() {
		add(runtimeTemplate(pool), pool, mco.RegistriesConf, stockRegistries)
		layers := []string{templateLayer, nodeLayer}
		if v.AtLeast(4, 16) {
			layers = append(layers, featureLayer)
		}
		for _, format := range layers {
			name := fmt.Sprintf(format, pool)
			add(name, pool, mco.KubeletConf, m.drafts[name].files[mco.KubeletConf].text)
		}
	}
	return configs
}

func runtimeTemplate(pool string) string { return "01-" + pool + "-container-runtime" }
