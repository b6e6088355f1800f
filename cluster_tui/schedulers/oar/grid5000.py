"""Grid'5000 has one OAR server for each site, behind one address."""

ADDRESS = "https://api.grid5000.fr/stable"
SITES = (
    *("grenoble", "lille", "louvain", "luxembourg", "lyon", "nancy"),
    *("nantes", "rennes", "sophia", "strasbourg", "toulouse"),
)


def site_address(address: str, site: str) -> str:
    return f"{address.rstrip('/')}/sites/{site}/internal/oarapi"
