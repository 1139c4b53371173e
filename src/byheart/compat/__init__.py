"""The tools of five other memory servers, as views of byheart. The core never imports them."""
