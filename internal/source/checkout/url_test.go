package checkout

import "testing"

func TestNameIsTheSameOverEveryProtocol(t *testing.T) {
	for _, url := range []string{
		"https://git.example.com/platform/cluster.git", "https://Git.Example.com/platform/cluster/",
		" git@git.example.com:platform/cluster.git\n",
		"ssh://git@git.example.com:2222/platform/cluster",
		"https://ci:pass/wo@rd@git.example.com/platform/cluster.git?token=secret",
		"git::https://git.example.com:8443/platform/cluster.git/", "git.example.com/platform/cluster",
	} {
		if got := NormalizeURL(url); got != "git.example.com/platform/cluster" {
			t.Errorf("%q: got %q", url, got)
		}
	}
}

func TestNameHasNoPort(t *testing.T) {
	if got := NormalizeURL("https://charts.example.com:8443"); got != "charts.example.com" {
		t.Errorf("got %q", got)
	}
}

func TestLooksPinned(t *testing.T) {
	for revision, want := range map[string]bool{
		"v1.2.3": true, "v2": true, "1.x": true, ">=1.0 <2": true, "0a1b2c3": true, "refs/tags/prod": true,
		"main": false, "release-4.18": false, "4.18": false, "feature/x": false,
	} {
		if got := LooksPinned(revision); got != want {
			t.Errorf("%q: got %v", revision, got)
		}
	}
}
