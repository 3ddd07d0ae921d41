"""One Django project for the whole test process, whose views and middleware a test replaces."""

import sys

import django
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.urls import clear_url_caches

USUAL_MIDDLEWARE = [
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
]
#: The name, in `MIDDLEWARE`, of what `django_site` is given as `charge`.
CHARGE = f"{__name__}.charge"

urlpatterns = []

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    SECRET_KEY="only for tests",
    DATA_UPLOAD_MAX_MEMORY_SIZE=1000,
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": "file:django?mode=memory&cache=shared",
        }
    },
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    LOGGING_CONFIG=None,
)
django.setup()


def django_site(interface, patterns, middleware=(), charge=None):
    """Gives the app, for "wsgi" or "asgi"."""
    urlpatterns[:] = patterns
    sys.modules[__name__].charge = charge
    settings.MIDDLEWARE = list(middleware)
    clear_url_caches()
    return WSGIHandler() if interface == "wsgi" else ASGIHandler()
