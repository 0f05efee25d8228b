"""The Streamlit app. Start it with `bertology app`; nothing in this package is public but its page addresses."""
