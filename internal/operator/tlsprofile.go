package operator

import (
	"crypto/tls"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/crypto"
)

// followTLSProfile makes a server use the cluster's current TLS profile at each handshake.
func followTLSProfile(apiServer *singleton[*configv1.APIServer]) func(*tls.Config) {
	return func(base *tls.Config) {
		// HTTP/2 buys these servers nothing, and lets one client open streams faster than they close.
		base.NextProtos = []string{"http/1.1"}
		base.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			var profile *configv1.TLSSecurityProfile
			if object, _, _ := apiServer.get(); object != nil {
				profile = object.Spec.TLSSecurityProfile
			}
			config := base.Clone()
			config.MinVersion, config.CipherSuites = tlsSettings(profile)
			return config, nil
		}
	}
}

// tlsSettings translates a profile; the default is Intermediate. Ciphers that Go lacks are left out.
func tlsSettings(profile *configv1.TLSSecurityProfile) (minVersion uint16, ciphers []uint16) {
	spec := configv1.TLSProfiles[configv1.TLSProfileIntermediateType]
	if profile != nil {
		if named, ok := configv1.TLSProfiles[profile.Type]; ok {
			spec = named
		} else if profile.Custom != nil {
			spec = &profile.Custom.TLSProfileSpec
		}
	}
	minVersion, err := crypto.TLSVersion(string(spec.MinTLSVersion))
	if err != nil {
		minVersion = tls.VersionTLS12
	}
	// Not nil, which would mean Go's default ciphers even if the profile allows none below TLS 1.3.
	ciphers = []uint16{}
	for _, name := range crypto.OpenSSLToIANACipherSuites(spec.Ciphers) {
		if id, err := crypto.CipherSuite(name); err == nil {
			ciphers = append(ciphers, id)
		}
	}
	return minVersion, ciphers
}
