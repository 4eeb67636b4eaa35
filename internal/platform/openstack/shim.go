package openstack

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/platform"
)

const (
	// userDataLimit is what fits into Nova's 65,535 characters of base64.
	userDataLimit = 49149
	configSuffix  = "-ignition"
	ignitionField = optionsField + "ignition"
)

// userData stores in Glance what cannot be fetched from the ignition server, or does not fit into user data.
func (p *pool) userData(ctx context.Context, name string, boot platform.Boot) ([]byte, error) {
	write := func(to io.Writer) error { return boot.Whole(ctx, name, to) }
	if p.OpenStack.Ignition != v1beta1.OpenStackIgnitionGlance {
		pointer, err := ignition.ForMachine(boot.Pointer, name, boot.TrustBundle)
		if err != nil || len(pointer) <= userDataLimit {
			return pointer, err
		}
		if p.isPowerVC() {
			return nil, platform.Invalid("",
				fmt.Sprintf("the user data has %d bytes, and Nova takes %d", len(pointer), userDataLimit),
				"shorten the cluster's trust bundle, or its proxy's noProxy")
		}
		write = func(to io.Writer) error {
			_, err := to.Write(pointer)
			return err
		}
	}
	if err := p.deleteConfig(ctx, name); err != nil {
		return nil, err
	}
	content, into := io.Pipe()
	defer content.Close()
	go func() {
		into.CloseWithError(async.Recover(ctx, func() error { return write(into) }))
	}()
	id, err := p.upload(ctx,
		images.CreateOpts{Name: name + configSuffix, DiskFormat: "raw", Tags: append(p.mine.allTags(), configTag)}, content)
	if err != nil {
		return nil, err
	}
	source := p.publicGlance().JoinPath("v2/images", id, "file")
	token, err := p.grant(ctx, id, source.Path)
	if err != nil {
		return nil, err
	}
	shim, err := ignition.Shim{
		Source:      source,
		Token:       token,
		Machine:     name,
		CA:          p.cloud.CA,
		TrustBundle: boot.TrustBundle,
		Proxy:       boot.Proxy,
	}.Within(userDataLimit)
	if err != nil {
		return nil, platform.Invalid("", err.Error(),
			"keep only the CA of Glance under the key cacert of the cluster's credentials")
	}
	return shim, nil
}

// deleteConfig removes what userData has stored for a server.
func (p *pool) deleteConfig(ctx context.Context, name string) error {
	if p.isPowerVC() {
		return nil
	}
	found, err := p.imagesOf(ctx, p.mine, name+configSuffix)
	found = slices.DeleteFunc(found, func(image images.Image) bool { return image.Name != name+configSuffix })
	_, err = each(found, err, func(image images.Image) error { return p.deleteImage(ctx, image) })
	return err
}

// publicGlance is where machines find it, whichever interface the management side uses.
func (s *session) publicGlance() *url.URL {
	region := s.cloud.Endpoints().Region
	address := s.glance.Endpoint
	for _, entry := range s.catalog.Entries {
		if i := slices.IndexFunc(entry.Endpoints, func(e tokens.Endpoint) bool {
			return e.Interface == "public" && (region == "" || e.Region == region || e.RegionID == region)
		}); i >= 0 && entry.Type == "image" {
			address = entry.Endpoints[i].URL
		}
	}
	u, _ := url.Parse(strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/v2"))
	return cmp.Or(u, &url.URL{})
}

func credentialName(imageID string) string { return ownTagPrefix + imageID }

// grant returns a token that can fetch one image and do nothing else. Hangar's own is never handed out.
func (p *pool) grant(ctx context.Context, imageID, publicPath string) (string, error) {
	request := applicationcredentials.CreateOpts{
		Name: credentialName(imageID), Description: p.mine.sign(""), ExpiresAt: new(time.Now().UTC().Add(24 * time.Hour)),
	}
	// Behind a proxy, Glance may see the path with or without its prefix.
	for _, path := range sets.List(sets.New("/v2/images/"+imageID+"/file", "/"+strings.TrimPrefix(publicPath, "/"))) {
		request.AccessRules = append(request.AccessRules, applicationcredentials.AccessRule{
			Service: "image", Method: http.MethodGet, Path: path,
		})
	}
	credential, err := applicationcredentials.Create(ctx, p.keystone, p.userID, request).Extract()
	if gophercloud.ResponseCodeIs(err, http.StatusForbidden) {
		return "", platform.Invalid(ignitionField,
			"the cluster's credentials may not make the application credential that lets a machine fetch its configuration",
			"give the cluster a password, or an application credential made with --unrestricted")
	}
	if err != nil {
		return "", explain("creating a machine's application credential", err)
	}
	// This client has no token of Hangar's, and would get none if it were refused.
	stranger := &gophercloud.ProviderClient{HTTPClient: p.keystone.HTTPClient, RetryFunc: retry}
	keystone, glance := *p.keystone, *p.glance
	keystone.ProviderClient, glance.ProviderClient = stranger, stranger
	token, err := tokens.Create(ctx, &keystone, &tokens.AuthOptions{
		ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret,
	}).ExtractTokenID()
	if err != nil {
		return "", explain("signing in with a machine's application credential", err)
	}
	stranger.SetToken(token)
	content, err := imagedata.Download(ctx, &glance, imageID).Extract()
	if gophercloud.ResponseCodeIs(err, http.StatusUnauthorized) {
		return "", platform.Invalid(ignitionField, "Glance refuses a token that is limited to one image",
			"have service_type set under its [keystone_authtoken], or let the machines reach the ignition server")
	}
	if err != nil {
		return "", explain("fetching a machine's configuration", err)
	}
	return token, content.Close()
}

func (s *session) credentials(
	ctx context.Context, keep func(applicationcredentials.ApplicationCredential) bool,
) ([]applicationcredentials.ApplicationCredential, error) {
	found, err := all(ctx, "application credentials", applicationcredentials.List(s.keystone, s.userID, nil),
		applicationcredentials.ExtractApplicationCredentials)
	return slices.DeleteFunc(found, func(c applicationcredentials.ApplicationCredential) bool { return !keep(c) }), err
}

// revoke undoes grant. Access rules outlast their credential, and only the image leads to them, so that goes last.
func (s *session) revoke(ctx context.Context, image images.Image) error {
	found, err := s.credentials(ctx, func(c applicationcredentials.ApplicationCredential) bool {
		return c.Name == credentialName(image.ID)
	})
	if _, err := each(found, err, func(c applicationcredentials.ApplicationCredential) error {
		return unlessGone("deleting the application credential "+c.Name,
			applicationcredentials.Delete(ctx, s.keystone, s.userID, c.ID).Err)
	}); err != nil {
		return err
	}
	left, err := all(ctx, "access rules", applicationcredentials.ListAccessRules(s.keystone, s.userID),
		applicationcredentials.ExtractAccessRules)
	_, err = each(left, err, func(r applicationcredentials.AccessRule) error {
		if !strings.HasSuffix(r.Path, "/images/"+image.ID+"/file") {
			return nil
		}
		return unlessGone("deleting an access rule",
			applicationcredentials.DeleteAccessRule(ctx, s.keystone, s.userID, r.ID).Err)
	})
	return err
}

// clearCredentials finds those whose image somebody else has deleted.
func (s *session) clearCredentials(ctx context.Context, o owner) (int, error) {
	// Where they cannot be listed, Hangar has made none.
	found, _ := s.credentials(ctx, func(c applicationcredentials.ApplicationCredential) bool { return o.signed(c.Description) })
	return each(found, nil, func(c applicationcredentials.ApplicationCredential) error {
		return s.revoke(ctx, images.Image{ID: strings.TrimPrefix(c.Name, credentialName(""))})
	})
}
