package generators

import (
	"bytes"
	"encoding/json"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	proxyEnv    = "/etc/mco/proxy.env"
	proxyDropin = "10-mco-default-env.conf"
)

// proxyUnits are among the units whose drop-ins change with the proxy.
var proxyUnits = []string{"crio.service", "kubelet.service"}

// templates models what the proxy, the trust bundle and the pull secret put into 00-<pool>.
func (m *model) templates() {
	proxyID, secretID := clusterID("Proxy"), ID("Secret", configNamespace, PullSecret.Name)
	proxy := specOf[configv1.ProxySpec](m, m.objects[proxyID])
	environment := predict(proxy.HTTPProxy, proxy.HTTPSProxy, proxy.NoProxy)
	bundles := []object.ID{ID("ConfigMap", configNamespace, "user-ca-bundle")}
	if name := proxy.TrustedCA.Name; name != "" && name != bundles[0].Name {
		bundles = append(bundles, ID("ConfigMap", configNamespace, name))
	}
	stuck := m.checkTrustedBundle(ID("ConfigMap", configNamespace, proxy.TrustedCA.Name))
	for _, pool := range m.builtIn() {
		d := m.draft("00-"+pool, pool, append(bundles, proxyID, secretID)...)
		d.stock, d.stuck, d.environment = true, stuck, environment
		d.files[proxyEnv] = file{text: environment}
		d.files[mco.UserCABundle] = m.trustBundle(bundles)
		d.files[mco.PullSecret] = pullSecretFile(m.objects[secretID])
	}
	m.markUnknown(ID("ConfigMap", configNamespace, "cloud-provider-config"),
		"goes into the nodes' cloud configuration on some platforms, where a change reboots them")
}

// checkTrustedBundle reports whether the change deletes the ConfigMap that the Proxy trusts.
func (m *model) checkTrustedBundle(bundle object.ID) (deleted bool) {
	if m.past == nil || bundle.Name == "" || m.objects[bundle] != nil {
		return false
	}
	proxy := clusterID("Proxy")
	if m.past.objects[bundle] != nil {
		m.stuck = append(m.stuck, conditionalNote{Note: note(bundle,
			"is deleted while the Proxy trusts it, so the Machine Config Operator degrades; "+
				"take trustedCA out of the Proxy first")})
		return true
	}
	// Only the bundles in use are read from a cluster.
	if specOf[configv1.ProxySpec](m, m.past.objects[proxy]).TrustedCA.Name != bundle.Name {
		m.markUnknown(proxy, "trusts %s, which is not in the files. If the cluster lacks it too, "+
			"the Machine Config Operator degrades; add it to the files", bundle)
	}
	return false
}

func (m *model) trustBundle(configMaps []object.ID) file {
	var parts []string
	var whole []byte
	for i, id := range configMaps {
		if obj := m.objects[id]; obj != nil {
			text := object.StringAt(obj.Object, "data", "ca-bundle.crt")
			parts, whole = append(parts, text), append(whole, text...)
		} else if i > 0 {
			// The Proxy names a bundle whose contents are not known.
			return file{text: predict(parts, id.Name)}
		}
	}
	return file{text: predict(parts), maybe: [][]byte{whole}}
}

func pullSecretFile(secret *unstructured.Unstructured) file {
	if secret == nil {
		return file{text: predict()}
	}
	data := []byte(object.SecretValue(secret, ".dockerconfigjson"))
	var compact bytes.Buffer
	if json.Compact(&compact, data) != nil {
		return file{text: predict(data)}
	}
	return file{
		text: predict(compact.String()), maybe: [][]byte{data, compact.Bytes(), []byte(compact.String() + "\n")},
	}
}
